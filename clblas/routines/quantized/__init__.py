"""Quantised arrays: their making, calibration and products."""
