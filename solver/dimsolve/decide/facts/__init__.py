"""Adding a fact to the store, and deriving what follows from it."""
