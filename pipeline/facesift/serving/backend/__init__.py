"""What the local Triton loads as a backend."""
