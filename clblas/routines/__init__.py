"""The public routines: each checks its arguments, makes views of them, and calls a family."""
