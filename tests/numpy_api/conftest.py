from tests.routines.conftest import any_device, untuned_gpu  # noqa: F401
