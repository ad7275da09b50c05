"""Sparse matrices, and the routines that solvers are written with."""
