"""From scores and labels to decisions: thresholds and comparisons."""
