"""Normal form back to a short syntax tree."""
