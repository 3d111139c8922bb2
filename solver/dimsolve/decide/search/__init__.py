"""Finding a model, or proving that there is none."""
