"""A small net that reads maps of what still changes in a burst once its motion is taken out."""
