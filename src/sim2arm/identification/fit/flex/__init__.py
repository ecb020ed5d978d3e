"""Finding and fitting joint compliance."""
