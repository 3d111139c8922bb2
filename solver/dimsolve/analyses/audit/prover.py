"""Whether claims have a model together: Z3 says no, and only plain integers say yes."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence

import z3

from dimsolve.expr.syntax import TRUE, Node, SmtWriter, all_of, call, holds, integer, substitute, symbol

Sizes = dict[str, int]
_KEPT_MODELS = 48
_QUICK = 0.04  # the share of the time that a first try gets
_SMALL = 4096


class NoModel(enum.Enum):
    PROVED = enum.auto()
    UNDECIDED = enum.auto()


class _Model:
    def __init__(self, sizes: Sizes) -> None:
        self.sizes = sizes
        self._known: dict[Node, bool] = {}

    def satisfies(self, claim: Node) -> bool:
        """A claim about a symbol that it lacks is not satisfied."""
        known = self._known.get(claim)
        if known is None:
            known = self._known[claim] = all(name in self.sizes for name in claim.names) and holds(claim, self.sizes)
        return known


class Prover:
    """A compile asks the same again after each new fact, so proofs and models are kept."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._z3 = z3.Context()
        self._writer = SmtWriter()
        self._term = functools.lru_cache(maxsize=1 << 16)(self._writer.term)
        self._proofs: dict[Node, list[list[Node]]] = {}
        self._models: list[_Model] = []
        self._given_up: set[tuple[Node, ...]] = set()

    def is_refuted_before(self, goal: Node, has: Callable[[Node], bool]) -> bool:
        """Whether an earlier proof that `goal` has no model still has all its premises."""
        return any(all(map(has, premises)) for premises in self._proofs.get(goal, ()))

    def search(self, goal: Node, rings: Iterable[list[Node]], expects_model: bool) -> Sizes | NoModel:
        """A model of `goal` and the last of `rings`, which are ever larger sets of premises."""
        *inner, premises = rings = list({len(ring): ring for ring in rings}.values())
        claims = [goal, *premises]
        found = self._known_model(claims)
        if found is None and tuple(claims) not in self._given_up:
            found = self._first(self._tries(goal, inner, premises, expects_model))
        if found is None:
            self._given_up.add(tuple(claims))
        return NoModel.UNDECIDED if found is None else found

    def search_all(self, claims: Sequence[Node], bound: Sequence[str], universal: Node) -> NoModel | None:
        """`PROVED` if `claims` have no model in which `universal` holds at every value of the names in `bound`."""
        variables = " ".join(f"({self._writer.symbol(name)} Int)" for name in bound)
        extra = f"(assert (forall ({variables}) {self._term(universal)}))"
        solver = self._solver(z3.Solver, claims, 1, extra, universal.names)
        return NoModel.PROVED if solver.check() == z3.unsat else None

    def _first(self, tries: Iterator[Sizes | NoModel | None]) -> Sizes | NoModel | None:
        return next((found for found in tries if found is not None), None)

    def _tries(
        self, goal: Node, inner: list[list[Node]], premises: list[Node], expects_model: bool
    ) -> Iterator[Sizes | NoModel | None]:
        """Z3 is erratic on products and divisions of symbols: a short try at each variant beats a long one at any."""
        claims = [goal, *premises]
        if expects_model:
            yield from self._nearby_models(claims)
        open_rings = [] if expects_model else inner
        for share, make in ((_QUICK, z3.SimpleSolver), (_QUICK, z3.Solver), (0.5, z3.SimpleSolver), (0.5, z3.Solver)):
            for ring in list(open_rings):
                found = self._ask(make, [goal, *ring], share)
                if found is NoModel.PROVED:
                    yield self._proved(goal, ring)
                elif found is not None:
                    open_rings.remove(ring)
            found = self._ask(make, claims, share)
            yield self._proved(goal, premises) if found is NoModel.PROVED else self._kept(found, claims)
            if share == _QUICK:
                small = [call("<=", call("abs", symbol(name)), _SMALL) for name in all_of(claims).names]
                yield self._kept(self._ask(make, [*claims, *small], share), claims)

    def _known_model(self, claims: list[Node]) -> Sizes | None:
        for index, model in enumerate(self._models):
            if all(map(model.satisfies, claims)):
                self._models.insert(0, self._models.pop(index))
                return {name: model.sizes[name] for name in all_of(claims).names}
        return None

    def _nearby_models(self, claims: list[Node]) -> Iterator[Sizes | None]:
        """Keep an earlier model's sizes and solve for the new symbols alone, which is mostly a linear problem."""
        names = all_of(claims).names
        for model in self._models[:4]:
            lacking = [claim for claim in claims if not model.satisfies(claim)]
            if all(any(name not in model.sizes for name in claim.names) for claim in lacking):
                kept = {name: model.sizes[name] for name in names if name in model.sizes}
                rest = substitute(all_of(lacking), {name: integer(size) for name, size in kept.items()})
                found = self._ask(z3.SimpleSolver, [rest], _QUICK)
                yield self._kept(kept | found, claims) if isinstance(found, dict) else None

    def _proved(self, goal: Node, premises: list[Node]) -> NoModel:
        self._proofs.setdefault(goal, []).insert(0, premises)
        return NoModel.PROVED

    def _kept(self, found: Sizes | NoModel | None, claims: list[Node]) -> Sizes | None:
        if not isinstance(found, dict) or not all(map((model := _Model(found)).satisfies, claims)):
            return None
        self._models = [model, *self._models[: _KEPT_MODELS - 1]]
        return found

    def _ask(self, make: Callable[..., z3.Solver], claims: Sequence[Node], share: float) -> Sizes | NoModel | None:
        solver = self._solver(make, claims, share)
        verdict = solver.check()
        if verdict != z3.sat:
            return NoModel.PROVED if verdict == z3.unsat else None
        model = solver.model()
        constants = {name: z3.Int(self._writer.symbol(name).strip("|"), self._z3) for name in all_of(claims).names}
        return {name: model.eval(constant, model_completion=True).as_long() for name, constant in constants.items()}

    def _solver(
        self,
        make: Callable[..., z3.Solver],
        claims: Sequence[Node],
        share: float,
        extra: str = "",
        more: Iterable[str] = (),
    ) -> z3.Solver:
        asserted = [f"(assert {self._term(claim)})" for claim in claims if claim is not TRUE]
        names = dict.fromkeys([*all_of(claims).names, *more])
        declared = [f"(declare-const {self._writer.symbol(name)} Int)" for name in names]
        solver = make(ctx=self._z3)
        solver.set(timeout=max(1, int(1000 * share * self._seconds)))
        solver.from_string("\n".join([*self._writer.definitions(), *declared, *asserted, extra]))
        return solver
