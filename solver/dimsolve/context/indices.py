"""The ops that kernel generators ask: one short method each, with the algorithms left to `analyses`."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from dimsolve.analyses.results import Fits, Region, Suggestions
from dimsolve.context.op import Claim, Effort, Expr, Given, Loop, Loops, op
from dimsolve.context.sympy_assumptions import with_assumptions
from dimsolve.context.tensors import TensorOps
from dimsolve.tensors.dtypes import integer_range


class IndexOps(TensorOps):
    """Advice, and indices in loop nests."""

    @op("question")
    def suggest(self, claim: Claim, *, effort: Effort = None, given: Given = None, loops: Loops = None) -> Suggestions:
        """Facts that would make a claim hold: ranges and divisibility of single symbols first, weakest first.

        They never name a loop.
        """
        from dimsolve.analyses.suggest import suggest

        node, given = self._claim(claim), with_assumptions(given, claim, loops)
        return self._ask_in_loops(lambda nest: suggest(nest, node), lambda _: Suggestions(()), given, loops, effort)

    @op("question")
    def region(self, expr: Expr, loops: Sequence[Loop], *, effort: Effort = None, given: Given = None) -> Region:
        """The least and greatest value of an index over a loop nest, as expressions in the sizes."""
        from dimsolve.analyses.region import region

        node, given = self._expr(expr), with_assumptions(given, expr, loops)
        unknown = Region(None, None, False)
        return self._ask_in_loops(lambda nest: region(nest, node), lambda _: unknown, given, loops, effort)

    @op("question")
    def fits(
        self,
        expr: Expr,
        dtype: str,
        explain: bool | None = False,
        *,
        effort: Effort = None,
        given: Given = None,
        loops: Loops = None,
    ) -> Fits:
        """Whether every value on the way to an index, as written and left to right, lies in an integer type's range.

        With `explain`, `sometimes` also suggests limits under which it does.
        """
        from dimsolve.analyses.fits import fits

        node, (low, high) = self._solver.parser.verbatim(expr), integer_range(dtype)
        given = with_assumptions(given, expr, loops)
        ask = functools.partial(fits, expr=node, low=low, high=high, explain=bool(explain))
        return self._ask_in_loops(ask, functools.partial(Fits, "unknown"), given, loops, effort)
