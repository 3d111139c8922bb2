"""`suggest`: simple facts that make a claim hold."""
