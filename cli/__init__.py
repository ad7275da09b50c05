"""The commands `clblas` and `clblas-tune`."""
