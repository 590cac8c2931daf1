"""Prepared crops: lossless pictures in large shards, with a Parquet index."""
