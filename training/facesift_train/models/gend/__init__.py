"""GenD: Yermakov et al., "Deepfake Detection that Generalizes Across Benchmarks"."""
