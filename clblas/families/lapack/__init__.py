"""Factorisations, and what solving with them needs."""
