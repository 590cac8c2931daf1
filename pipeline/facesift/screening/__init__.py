"""One video in, one result for each model out. Nothing here knows of Ray."""
