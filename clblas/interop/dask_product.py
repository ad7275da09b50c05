"""The graph of tasks that multiplies two Dask arrays.

For each chunk of C, one task multiplies a few chunks along k and sums them on its device. If there
are more, a tree adds those shares. No task needs more than a few chunks, and none has to wait
for another share, so the scheduler can let go of each chunk soon after it has been made.
"""

from __future__ import annotations

import math
import uuid
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.array.core import normalize_chunks, slices_from_chunks
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.utils import parse_bytes

from clblas.calls.operands import as_host_array
from clblas.calls.product_shapes import matmul_shapes
from clblas.core.elements import Element, common_element
from clblas.core.errors import ArgumentValueError
from clblas.core.file_maps import file_place
from clblas.interop.dask_tasks import sum_of_products, sum_of_shares
from clblas.streaming.problem import HostArray, snapshot

# A task takes this many pairs of chunks, or more if they are small. A node of the tree has as
# many branches.
_FAN_IN = 4


def lazy_product(a: Any, b: Any, limit: int | None, precision: str) -> Any:
    a, b = _checked("a", a), _checked("b", b)
    matmul_shapes(a.shape, b.shape)
    a_is_vector, b_is_vector = a.ndim == 1, b.ndim == 1
    a, b = a[None] if a_is_vector else a, b[:, None] if b_is_vector else b
    a = a if isinstance(a, da.Array) else _in_chunks(a, -1, b.chunks[-2])
    b = b if isinstance(b, da.Array) else _in_chunks(b, -2, a.chunks[-1])
    c = _matrix_product(a, b, common_element([a.dtype, b.dtype]), limit, precision)
    return c[..., 0 if a_is_vector else slice(None), 0 if b_is_vector else slice(None)]


def _checked(name: str, value: Any) -> Any:
    if not isinstance(value, da.Array):
        return as_host_array(name, value)
    as_host_array(name, np.empty(0, value.dtype))
    if any(map(math.isnan, value.shape)):
        raise ArgumentValueError(
            f"{name} has shape {value.shape}, but all lengths must be known; "
            f"call {name}.compute_chunk_sizes() first"
        )
    return value


def _in_chunks(array: HostArray, axis: int, along_k: tuple[int, ...]) -> Any:
    """The array as it is now. `dask.array.from_array` would copy a read-only map too."""
    if (in_file := file_place(array)) is None or in_file.is_writable:
        array = snapshot(array)
    wanted: list[Any] = ["auto" if array.size else -1] * array.ndim
    wanted[axis] = along_k
    chunks = normalize_chunks(tuple(wanted), array.shape, dtype=array.dtype)
    name = f"array-{uuid.uuid4().hex}"
    places = zip(np.ndindex(*map(len, chunks)), slices_from_chunks(chunks), strict=True)
    graph = {(name, *index): array[place] for index, place in places}
    return da.Array(graph, name, chunks, dtype=array.dtype)


def _matrix_product(a: Any, b: Any, element: Element, limit: int | None, precision: str) -> Any:
    rank = max(a.ndim, b.ndim)
    a, b = (each[(None,) * (rank - each.ndim)] for each in (a, b))
    stack = tuple(range(rank - 2))
    aligned, (a, b) = da.unify_chunks(a, (*stack, "m", "k"), b, (*stack, "k", "n"))
    chunks = tuple(aligned[axis] for axis in (*stack, "m", "n"))
    shares = _shares(a, b)
    # Dask takes tasks with one key to be the same, and the shares depend on its configuration.
    name = f"clblas-matmul-{tokenize(a, b, len(shares[0]), limit, precision)}"
    dtype, wide = element.dtype, element.wide.dtype
    multiply = partial(
        sum_of_products,
        dtype=dtype,
        output=dtype if len(shares) == 1 else wide,
        limit=limit,
        precision=precision,
    )
    graph: dict[Any, Any] = {}
    for index in np.ndindex(*map(len, chunks)):
        *members, row, column = index
        a_key, b_key = _key_in_stack(a, members), _key_in_stack(b, members)
        tasks: list[Any] = [
            (multiply, [(*a_key, row, k) for k in share], [(*b_key, k, column) for k in share])
            for share in shares
        ]
        level = 0
        while len(tasks) > 1:
            keys = [(f"share-{name}", *index, level, place) for place in range(len(tasks))]
            graph.update(zip(keys, tasks, strict=True))
            add = partial(sum_of_shares, output=wide if len(keys) > _FAN_IN else dtype, limit=limit)
            tasks = [(add, keys[at : at + _FAN_IN]) for at in range(0, len(keys), _FAN_IN)]
            level += 1
        graph[name, *index] = tasks[0]
    layers = HighLevelGraph.from_collections(name, graph, dependencies=[a, b])
    return da.Array(layers, name, chunks, meta=np.empty((0,) * rank, dtype))


def _shares(a: Any, b: Any) -> list[range]:
    """The indices along k of the chunks that each task takes."""
    pair_bytes = sum(math.prod(each.chunksize) * each.dtype.itemsize for each in (a, b))
    each = max(_FAN_IN, parse_bytes(dask.config.get("array.chunk-size")) // max(1, pair_bytes))
    indices = range(a.numblocks[-1])
    return [indices[start : start + each] for start in indices[::each]]


def _key_in_stack(array: Any, members: list[int]) -> tuple[Any, ...]:
    """The start of a chunk's key. An axis that is broadcast has one chunk for all."""
    lasts = (count - 1 for count in array.numblocks)
    return array.name, *map(min, members, lasts)
