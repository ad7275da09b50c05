"""The routines of the BLAS standard, and their batched forms."""
