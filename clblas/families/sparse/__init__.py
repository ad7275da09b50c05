"""Sparse products, the steps of Krylov methods, and incomplete factors."""
