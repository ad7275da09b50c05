"""Ways in for other programs: the C library, host or device, and several devices."""
