"""An override that proves its worth: a family may leave a problem to another without a word."""

import contextlib

import clblas


@contextlib.contextmanager
def forced(name, parameters=None):
    """Force a family, and fail unless the block launches it. The value lists the launches."""
    with clblas.override_parameters(name, parameters), clblas.trace() as launches:
        yield launches
    assert name in {launch.family for launch in launches}, f"{name} did not run, but {launches}"
