"""From a download to stored crops, and from real crops to forged ones."""
