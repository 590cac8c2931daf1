"""Source, skip, screen, commit: a batch and a watcher share all but the source."""
