"""`import`: other people's weights as bundles."""
