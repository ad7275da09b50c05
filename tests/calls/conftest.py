import pytest

from clblas.runtime import staged_run, staging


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
        monkeypatch.setattr(staged_run, "lanes_for", lambda _: staging.LANES)
        monkeypatch.setattr(staged_run, "_chunk_bytes", lambda _: 500)
    return request.param
