"""What every other package needs: records, causes, settings, limits and errors."""
