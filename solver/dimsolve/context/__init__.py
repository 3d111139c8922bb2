"""`Context`: the library's front door."""

from dimsolve.context.dims import DimOps


class Context(DimOps):
    """Integer symbols and facts about them. Every answer speaks about all the models of those facts."""
