"""Example calls of each routine with their right results, for tuning and benchmarks."""
