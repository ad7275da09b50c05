"""The layers of neural networks, with PyTorch's rules."""
