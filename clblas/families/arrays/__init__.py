"""Copies, element-wise functions and reductions of arrays."""
