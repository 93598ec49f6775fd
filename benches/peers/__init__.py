"""Times susan beside GraKeL, SciPy and PyTorch on the same graphs, and compares their values."""
