"""Unstored contexts: the client keeps the history, and this process only caches what follows from it."""
