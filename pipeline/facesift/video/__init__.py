"""Choosing a video's frames and decoding them: the one home of PyAV."""
