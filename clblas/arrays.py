"""Selecting, joining and sorting the entries of arrays, with numpy's rules."""

from clblas.routines.arrays.indexing import put, take
from clblas.routines.arrays.joining import concat, copy
from clblas.routines.arrays.sorting import argsort, sort, top_k

__all__ = ["copy", "concat", "take", "put", "sort", "argsort", "top_k"]
