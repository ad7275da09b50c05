"""The matrix product, and the triangular solve that is built on it."""
