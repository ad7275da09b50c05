"""Kernel families: each declares a template, its tunable parameters, and how to launch it."""
