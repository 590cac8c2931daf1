"""Finding faces, following them from frame to frame, and cropping them."""
