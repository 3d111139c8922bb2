"""Limits on polynomials: intervals, signs and linear reasoning."""
