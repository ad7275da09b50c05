"""The functions of `clblas.linalg`, which raise where a routine only reports."""
