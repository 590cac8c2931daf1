"""From bytes to the frames that a player would show: the one home of PyAV."""
