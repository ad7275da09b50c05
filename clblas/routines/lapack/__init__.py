"""The routines of LAPACK, and those that `clblas.linalg` is made of."""
