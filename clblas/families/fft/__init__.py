"""The family of Fourier transforms."""
