"""Finds the fastest parameters for a device."""
