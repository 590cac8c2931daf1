"""How a face looks in single frames."""
