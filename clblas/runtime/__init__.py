"""Devices, queues, and the way from a kernel template to a launch."""
