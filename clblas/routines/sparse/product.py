"""The definition of the product of a matrix in CSR form and a dense operand."""

from __future__ import annotations

import numpy as np

from clblas.calls.arguments import Events, Number, Operand, Queue
from clblas.calls.call import Call
from clblas.calls.forms import Outcome, form
from clblas.calls.operands import OwnType, check_output
from clblas.core.elements import COMPLEX64, COMPLEX128, FLOAT32, FLOAT64, STORED_BY_DTYPE
from clblas.families.arrays.copy_matrix import dense_copy
from clblas.families.sparse.matmul import SPARSE_MATMUL
from clblas.families.sparse.matvec import SPARSE_MATVEC
from clblas.families.sparse.product import SparseProduct

SPARSE_ELEMENTS = FLOAT32, FLOAT64, COMPLEX64, COMPLEX128
INT32 = STORED_BY_DTYPE[np.dtype(np.int32)]
MODULE = "clblas.sparse"


def _csr_product(
    call: Call,
    x: Operand,
    values: Operand,
    row_starts: Operand,
    columns: Operand,
    marks: Operand,
    longest_row: int,
    out: Operand | None = None,
    alpha: Number = 1.0,
    beta: Number = 0.0,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """alpha A x + beta out. The caller has checked A's indices, and the shapes."""
    indices = {"row_starts": row_starts, "columns": columns, "marks": marks}
    marked = {name: OwnType(array) for name, array in indices.items()}
    call.begin(queue, wait_for, x=x, values=values, out=OwnType(out), **marked)
    scale, weight = call.scalar("alpha", alpha), call.weight(beta, "out")
    shape = call.shape("row_starts")[0] - 1, *call.shape("x")[1:]
    if weight.is_zero:
        result = call.output_array("out", shape)
    else:
        array = (
            call.device_arrays["out"] if "out" in call.device_arrays else call.host_arrays["out"]
        )
        check_output("out", out, array, call.element)
        result = call.output("out", True, order="C")
    factor, y = call.apart(call.array("x")), result.view
    if not y.size:
        return result
    if len(shape) == 1:
        factor, y = factor.as_column(), y.as_column()
    if y.columns == 1 and factor.rows > 1 and factor.strides[0] != 1:
        factor = dense_copy(call.plan, factor, along_rows=False)
    starts, places, rows_at_marks = (call.array(name, INT32) for name in indices)
    entries = call.apart(call.array("values"))
    problem = SparseProduct(
        starts, places, entries, rows_at_marks, longest_row, factor, y, scale, weight
    )
    (SPARSE_MATVEC if y.columns == 1 else SPARSE_MATMUL)(call.plan, problem)
    return result


# It has the name of the public function, which is what its errors begin with.
csr_product = form(_csr_product, "matmul", *SPARSE_ELEMENTS, module=MODULE)
