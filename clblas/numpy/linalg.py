"""`numpy.linalg`, with its results always on the device. `clblas.linalg` does the work."""

import clblas.linalg as _linalg
from clblas.array.functions.conversion import on_device as _on_device
from clblas.core.errors import LinAlgError
from clblas.solvers.dense.spectra import always_complex as _complex

multi_dot = _on_device(_linalg.multi_dot, None)
cholesky = _on_device(_linalg.cholesky)
cond = _on_device(_linalg.cond)
cross = _on_device(_linalg.cross, 2)
det = _on_device(_linalg.det)
diagonal = _on_device(_linalg.diagonal)
eig = _on_device(_complex(_linalg.eig))
eigh = _on_device(_linalg.eigh)
eigvals = _on_device(_complex(_linalg.eigvals))
eigvalsh = _on_device(_linalg.eigvalsh)
inv = _on_device(_linalg.inv)
lstsq = _on_device(_linalg.lstsq, 2)
matmul = _on_device(_linalg.matmul, 2)
matrix_norm = _on_device(_linalg.matrix_norm)
matrix_power = _on_device(_linalg.matrix_power)
matrix_rank = _on_device(_linalg.matrix_rank)
matrix_transpose = _on_device(_linalg.matrix_transpose)
norm = _on_device(_linalg.norm)
outer = _on_device(_linalg.outer, 2)
pinv = _on_device(_linalg.pinv)
qr = _on_device(_linalg.qr)
slogdet = _on_device(_linalg.slogdet)
solve = _on_device(_linalg.solve, 2)
svd = _on_device(_linalg.svd)
svdvals = _on_device(_linalg.svdvals)
tensordot = _on_device(_linalg.tensordot, 2)
tensorinv = _on_device(_linalg.tensorinv)
tensorsolve = _on_device(_linalg.tensorsolve, 2)
trace = _on_device(_linalg.trace)
vecdot = _on_device(_linalg.vecdot, 2)
vector_norm = _on_device(_linalg.vector_norm)

# fmt: off
__all__ = [
    "LinAlgError", "cholesky", "cond", "cross", "det", "diagonal", "eig", "eigh", "eigvals",
    "eigvalsh", "inv", "lstsq", "matmul", "matrix_norm", "matrix_power", "matrix_rank",
    "matrix_transpose", "multi_dot", "norm", "outer", "pinv", "qr", "slogdet", "solve", "svd",
    "svdvals", "tensordot", "tensorinv", "tensorsolve", "trace", "vecdot", "vector_norm",
]
