"""Selecting, joining and sorting the entries of arrays, with numpy's rules."""

from clblas.routines.arrays.indexing import put, take

__all__ = ["take", "put"]
