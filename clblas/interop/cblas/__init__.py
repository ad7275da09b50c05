"""The C library, which has the interfaces of CBLAS and of the Fortran BLAS."""
