"""A graph of typed operations that knows no file format, and the values that flow through it."""
