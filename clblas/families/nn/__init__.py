"""Convolution and attention."""
