"""TVM's Analyzer, asked as a pass that wants every proof would ask it.

`can_prove` at the strength `SYMBOLIC_BOUND` consults Z3 in the wheel, so its native step is taken here by hand.
"""

import functools

from benchmarks.peers import Tvm

_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "==", "and": "or", "or": "and"}
_SIMPLIFY_STEPS = 4
_MOST_CONNECTIVES = 8  # with more, the extensions for `and` and `or` take too long


class ThoroughTvm(Tvm):
    """What `can_prove` leaves open is tried part by part, and a comparison on the symbolic bounds of its margin."""

    title = "TVM, thorough"

    def declare(self, name, low, high):
        """Only a binding or a constraint reaches the symbolic bounds."""
        super().declare(name, low, high)
        for comparison, limit in (">=", low), ("<=", high):
            if limit is not None and abs(limit) < 2**63:
                constraint = self.functions[comparison](self.symbols[name], self.constant(limit))
                self.scopes[-1].enter_context(self.analyzer.constraint_scope(constraint))

    def check(self, claim):
        analyzer, usual = self.analyzer, self.analyzer.enabled_extensions
        if 0 < _connectives(claim) <= _MOST_CONNECTIVES:
            analyzer.enabled_extensions = ~self.sym.Extension.ConvertBooleanToAndOfOrs
        verdict = "always" if self._shows(claim, True) else "never" if self._shows(claim, False) else "unknown"
        analyzer.enabled_extensions = usual
        return verdict

    def resolve(self, expr):
        built = self.build(expr)
        self.analyzer.simplify(built, _SIMPLIFY_STEPS)
        self.analyzer.rewrite_simplify(built)

    def _shows(self, claim, truth):
        if self.analyzer.can_prove(self._stated(claim, truth)):
            return True
        if claim.op == ("and" if truth else "or"):
            return all(self._shows(part, truth) for part in claim.args)
        if claim.op not in ("<", "<=", ">", ">="):
            return False
        return self._bounds_show(claim.op if truth else _OPPOSITE[claim.op], *map(self.build, claim.args))

    def _stated(self, claim, truth):
        if truth:
            return self.build(claim)
        if claim.op in _OPPOSITE:
            is_connective = claim.op in ("and", "or")
            parts = [self._stated(part, False) if is_connective else self.build(part) for part in claim.args]
            return functools.reduce(self.functions[_OPPOSITE[claim.op]], parts)
        return self.ir.Not(self.build(claim))

    def _bounds_show(self, comparison, left, right):
        analyzer = self.analyzer
        margin = right - left if comparison.startswith("<") else left - right
        lowest = analyzer.int_set(analyzer.simplify(margin)).min_value
        is_finite = str(lowest.ty.dtype) == "int64"
        needed = 0 if comparison.endswith("=") else 1
        return is_finite and analyzer.const_int_bound(analyzer.simplify(lowest)).min_value >= needed


def _connectives(claim):
    return len(claim.args) - 1 + sum(map(_connectives, claim.args)) if claim.op in ("and", "or") else 0
