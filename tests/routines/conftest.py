import pytest

from tests.families.test_any_parameters import as_gpu


@pytest.fixture
def untuned_gpu(device, pretend):
    """A GPU that has no database entries, and so runs a GPU's defaults and not this CPU's."""
    nobody = device.identity._make(["nobody"] * len(device.identity))
    return pretend(**as_gpu(device), identity=nobody, compute_units=16)


@pytest.fixture(params=["as it is", "as a GPU"])
def any_device(request):
    if request.param == "as a GPU":
        request.getfixturevalue("untuned_gpu")
