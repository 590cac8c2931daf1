"""What every model shares, and a folder for each family."""
