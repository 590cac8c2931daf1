"""From face crops to scores."""
