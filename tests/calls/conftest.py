import pytest

from clblas.runtime import pipeline, staged_run


@pytest.fixture(params=["in place", "staged", "staged by threads"])
def route(request, device, pretend, monkeypatch):
    """Each way that host memory can reach a device."""
    if request.param == "in place":
        if not device.shares_host_memory:
            pytest.skip("the device has memory of its own")
    else:
        pretend(shares_host_memory=False)
    if request.param == "staged by threads":
        monkeypatch.setattr(staged_run, "STAGE_BYTES", 0)
        monkeypatch.setattr(staged_run, "_LEAST_BYTES_FOR_A_LANE", 1)
        monkeypatch.setattr(pipeline, "STAGE_BYTES", 1000)
    return request.param
