"""The results folder: plain Parquet that is only ever added to."""
