"""The steps of `clblas driver install`. Each runs in a process of its own."""
