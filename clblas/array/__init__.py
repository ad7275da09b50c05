"""The arrays that users hold: dense, quantised and sparse."""
