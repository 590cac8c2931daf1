"""MSWT: Liu et al., "Multi-Scale Wavelet Transformer for Face Forgery Detection"."""
