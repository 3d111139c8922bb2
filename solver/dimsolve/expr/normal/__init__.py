"""The normal form: polynomials over atoms, and the identities that need no facts."""
