"""Where bytes are kept: on this machine, or in S3."""
