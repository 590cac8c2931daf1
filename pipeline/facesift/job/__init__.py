"""Source, skip, pool, commit: a batch and a watcher share all but the source."""
