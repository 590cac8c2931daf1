"""One input in, results out. Nothing here knows of an executor, a queue or a table."""
