"""Writing bundles: of a run, of other people's weights, or of several bundles."""
