"""A new head for a model, from labels and stored embeddings. Start with `learn.py`."""
