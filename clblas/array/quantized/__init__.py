"""Quantised arrays, and the functions that make them."""
