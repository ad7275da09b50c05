"""How a kernel family is declared, and how one is chosen for a problem."""
