"""numpy's functions for arrays on a device. `clblas.numpy` lists them, and some are methods too."""
