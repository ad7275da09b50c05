"""Functions of arrays, with numpy's rules."""
