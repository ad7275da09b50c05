"""Matrix-vector products, rank updates and substitutions."""
