"""From scores to decisions: calibration, comparison and the report."""
