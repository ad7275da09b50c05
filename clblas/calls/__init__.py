"""How any routine runs: its forms, operands, aliasing, results and kept plans."""
