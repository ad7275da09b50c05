"""Iterative solvers and preconditioners, written with the routines."""
