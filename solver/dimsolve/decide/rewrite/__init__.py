"""Syntax to normal form, under the facts."""
