"""NVIDIA's real Triton on this machine, for trying things out."""
