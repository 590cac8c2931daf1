"""The review pages of `facesift serve`."""
