"""OpenCL C templates. The families in `clblas.families` supply their constants."""
