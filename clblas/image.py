"""Filters for images of uint8 or floating-point pixels, with the results of `scipy.ndimage`."""

from clblas.routines.arrays.brightness import adjust_brightness
from clblas.routines.arrays.filters import gaussian_filter, sobel

__all__ = ["gaussian_filter", "sobel", "adjust_brightness"]
