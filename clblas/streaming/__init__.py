"""Products of host arrays, in tiles that pass through bounded memory on one device or several."""
