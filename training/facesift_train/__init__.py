"""Training, measuring and exporting the models that facesift screens with."""
