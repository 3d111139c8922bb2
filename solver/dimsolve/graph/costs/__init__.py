"""What a graph costs to run, as formulas in its input sizes."""
