import numpy as np
import pyopencl as cl
import pytest
from pyopencl.array import empty, to_device

import clblas

KERNEL = """
kernel void probe(global const KIND *in, global KIND *out)
{
    CLBLAS_SUB_GROUP(g, 64);
    const KIND x = in[get_global_id(0)];
    out += get_global_id(0) * 10;
    out[0] = clblas_size(g);
    out[1] = clblas_elect(g);
    out[2] = clblas_all(g, x > 1);
    out[3] = clblas_any(g, x > 1);
    out[4] = clblas_broadcast_KIND(g, x, clblas_size(g) - 1);
    out[5] = clblas_shuffle_KIND(g, x, clblas_size(g) - 1 - clblas_lane(g));
    out[6] = clblas_HOW_KIND(g, x);
    out[7] = clblas_inclusive_HOW_KIND(g, x);
    out[8] = clblas_exclusive_HOW_KIND(g, x);
    out[9] = clblas_lane(g);
}
"""


@pytest.mark.filterwarnings("ignore::pyopencl.CompilerWarning")
@pytest.mark.parametrize("back_end", ["auto", "local", "extension", "nvidia"])
@pytest.mark.parametrize(
    ("kind", "dtype", "how", "ufunc", "identity"),
    [
        ("float", "f", "sum", np.add, 0),
        ("long", "q", "prod", np.multiply, 1),
        ("int", "i", "min", np.minimum, 2**31 - 1),
        ("float", "f", "max", np.maximum, -np.inf),
    ],
)
def test_operations(back_end, kind, dtype, how, ufunc, identity, queue, rng):
    try:
        header = clblas.sub_group_header(back_end)
    except clblas.Error as error:
        pytest.skip(str(error))
    program = cl.Program(
        queue.context, header + KERNEL.replace("KIND", kind).replace("HOW", how)
    ).build()
    # Groups of 48 end in a sub-group that is not full; the second has no entry above 1.
    values = np.concatenate([rng.integers(1, 4, 48), np.ones(48), np.full(48, 2)]).astype(dtype)
    out = empty(queue, (len(values), 10), dtype)
    cl.Kernel(program, "probe")(queue, values.shape, (48,), to_device(queue, values).data, out.data)

    results, start = out.get(), 0
    while start < len(values):
        size = int(results[start, 0])
        x, got, lanes = values[start : start + size], results[start : start + size], np.arange(size)
        scan = ufunc.accumulate(x)
        expected = (
            size,
            lanes == 0,
            all(x > 1),
            any(x > 1),
            x[-1],
            x[::-1],
            scan[-1],
            scan,
            [identity, *scan[:-1]],
            lanes,
        )
        np.testing.assert_array_equal(got.T, np.broadcast_arrays(*expected))
        start += size


def test_an_unknown_back_end():
    with pytest.raises(clblas.Error, match=r"one of .*'local'"):
        clblas.sub_group_header("amd")
