"""What a file says of its own origin. Start with `markers.py`."""
