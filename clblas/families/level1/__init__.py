"""Maps and reductions of BLAS vectors."""
