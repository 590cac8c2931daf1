"""Getting models onto Triton."""
