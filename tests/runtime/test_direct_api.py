import pyopencl as cl

from clblas.runtime import direct_api


def test_windows_uses_the_loader_in_pyopencls_wheel_if_there_is_one(tmp_path, monkeypatch):
    monkeypatch.setattr(direct_api.sys, "platform", "win32")
    monkeypatch.setattr(cl, "__file__", str(tmp_path / "pyopencl" / "__init__.py"))
    assert direct_api._loader_path() == "OpenCL"
    (tmp_path / "pyopencl.libs").mkdir()
    for name in "msvcp140-a4c2.dll", "opencl-9c0d.dll":
        (tmp_path / "pyopencl.libs" / name).touch()
    assert direct_api._loader_path() == str(tmp_path / "pyopencl.libs" / "opencl-9c0d.dll")
