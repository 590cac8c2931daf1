"""The review report: one file, which makes no request."""
