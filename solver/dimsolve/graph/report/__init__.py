"""A model's report: one HTML file that needs nothing else, and follows the sizes that its reader types."""

from dimsolve.graph.report.page import render

__all__ = ["render"]
