"""The kinds of evidence. Each picks the frames that it needs and makes its model's input."""
