"""Workers in separate processes: the one home of Ray."""
