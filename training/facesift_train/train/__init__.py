"""From a recipe and crops to a run."""
