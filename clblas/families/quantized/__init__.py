"""Kernel families for quantised arrays."""
