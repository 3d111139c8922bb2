"""`region`: the least and greatest value of an index over a loop nest, as expressions in the sizes.

`extremes` takes the loops out one by one, with `peaks` for one loop and `thresholds` for its guards. `enclosing`
falls back on interval arithmetic.
"""

from dimsolve.analyses.region.enclosing import Encloser, region

__all__ = ["Encloser", "region"]
