"""Dropping the checks that the other checks imply.

Most checks are settled one by one: by an input that fails that check alone, or by a proof from the checks on the same
dims. Only the rest need a solver that knows everything around them.
"""

from __future__ import annotations

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from dimsolve.analyses.guards.solving import Formula, Root
from dimsolve.decide.budget import OutOfEffort
from dimsolve.decide.inquiry import Exhausted, Inquiry, failure
from dimsolve.decide.solver import Solver
from dimsolve.expr.syntax import Node, Undefined, all_of, call, evaluate, holds, substitute, symbol, total
from dimsolve.results import Reason

_LONGEST_INLINED = 24  # leaves
_MOST_NEIGHBOURS = 32
_ALIGNED = 2**12 * 3**2 * 5 * 7


@dataclass(frozen=True)
class Check:
    """A claim to test, and the fact to blame when it fails."""

    claim: Node
    reason: Reason

    @property
    def message(self) -> str:
        return f"{self.reason} does not hold"


def necessary(
    inquiry: Inquiry, dims: Mapping[str, Node], definitions: Sequence[Formula | Root], checks: Sequence[Check]
) -> list[Check]:
    """The checks, in order, without those proved from the rest. Of two that are equivalent, the first stays.

    The proofs are made in solvers that know only what the emitted code does, not the context's facts.
    """
    inquiry.renew()
    formulas, guarantees = _inlined(definitions)
    by_claim: dict[Node, Check] = {}
    for check in checks:
        claim = substitute(check.claim, formulas)
        if claim.op != "==" or claim.args[0] is not claim.args[1]:
            by_claim.setdefault(claim, check)
    for guarantee in guarantees:
        by_claim.pop(guarantee, None)
    claims = _Claims([*guarantees, *by_claim], dims)
    with contextlib.suppress(Exhausted):
        sizes = _valid_sizes(inquiry, dims, claims.all)
        suspects = [claim for claim in by_claim if sizes is None or not claims.fails_alone(claim, sizes)]
        suspects = claims.drop_locally_implied(inquiry, suspects)
        needed = set(_Pruner(inquiry, claims.around(suspects)).irredundant(suspects)) if suspects else set()
        for claim in suspects:
            if claim not in needed:
                claims.drop(claim)
    return [check for claim, check in by_claim.items() if claim in claims.all]


def _inlined(definitions: Sequence[Formula | Root]) -> tuple[dict[str, Node], list[Node]]:
    """The symbols that are short formulas of the dims, and what the code guarantees about the others."""
    formulas: dict[str, Node] = {}
    guarantees = []
    for definition in definitions:
        value = substitute(definition.value, formulas) if isinstance(definition, Formula) else None
        if value is not None and value.size <= _LONGEST_INLINED:
            formulas[definition.name] = value
        else:
            guarantees.append(substitute(_guarantee(definition), formulas))
    return formulas, guarantees


def _valid_sizes(inquiry: Inquiry, dims: Mapping[str, Node], claims: Collection[Node]) -> dict[str, int] | None:
    """Dims and symbols that pass every check, from a model of the context."""
    everything = total(map(symbol, inquiry.solver.names))
    with contextlib.suppress(OutOfEffort, Undefined, KeyError):
        if (model := inquiry.model(call("==", everything, everything))) is not None:
            sizes = model | {variable: evaluate(dim, model) for variable, dim in dims.items()}
            return sizes if all(holds(claim, sizes) for claim in claims) else None
    return None


def _guarantee(definition: Formula | Root) -> Node:
    size = symbol(definition.name)
    if isinstance(definition, Formula):
        return call("==", size, definition.value)
    aligned = call("==", call("%", size, definition.step), definition.start % definition.step)
    return call("and", call(">=", size, definition.start), aligned)


class _Claims:
    """What holds after the checks, filed by name."""

    def __init__(self, claims: Iterable[Node], dims: Collection[str]) -> None:
        self.all = dict.fromkeys(claims)
        self._dims = dims
        self._users: dict[str, dict[Node, None]] = defaultdict(dict)
        for claim in self.all:
            for name in claim.names:
                self._users[name][claim] = None

    def drop(self, claim: Node) -> None:
        del self.all[claim]
        for name in claim.names:
            del self._users[name][claim]

    def fails_alone(self, claim: Node, sizes: dict[str, int]) -> bool:
        """Whether moving one dim from these valid sizes breaks this claim and no other."""
        for name in claim.names:
            users, start = self._users[name], sizes[name]
            if name not in self._dims or len(users) > _MOST_NEIGHBOURS:
                continue
            try:
                for sizes[name] in _moves(start):
                    if not holds(claim, sizes) and all(user is claim or holds(user, sizes) for user in users):
                        return True
            finally:
                sizes[name] = start
        return False

    def drop_locally_implied(self, inquiry: Inquiry, suspects: Sequence[Node]) -> list[Node]:
        """Gives the others. Inputs are much alike, so a proof is kept for claims that differ only in their names."""
        blank, proved = Solver(None, inquiry.solver.limits), dict[Node, bool]()
        for claim in reversed(suspects):
            users = (user for name in claim.names for user in itertools.islice(self._users[name], _MOST_NEIGHBOURS))
            own = [user for user in dict.fromkeys(users) if user is not claim and set(user.names) <= set(claim.names)]
            places = {name: symbol(f"x{index}") for index, name in enumerate(claim.names)}
            counter = substitute(all_of([*self._signs(claim.names), *own, failure(claim)]), places)
            if counter not in proved:
                proved[counter] = inquiry.possible(counter, solver=blank) is False
            if proved[counter]:
                self.drop(claim)
        return [claim for claim in suspects if claim in self.all]

    def around(self, suspects: Sequence[Node]) -> list[Node]:
        """All else that is known about the names that claims link to these."""
        names = list({name: None for claim in suspects for name in claim.names})
        seen = set(names)
        for name in names:
            linked = dict.fromkeys(other for user in self._users[name] for other in user.names if other not in seen)
            seen.update(linked)
            names += linked
        excluded = set(suspects)
        return [*self._signs(names), *(c for c in self.all if c not in excluded and not seen.isdisjoint(c.names))]

    def _signs(self, names: Iterable[str]) -> list[Node]:
        return [call(">=", symbol(name), 0) for name in names if name in self._dims]


def _moves(size: int) -> list[int]:
    """Other sizes: near ones, and ones that keep the usual alignments."""
    steps = (1, -1, 2, _ALIGNED * 2**64, -2, *(sign * step for step in (8, 64, _ALIGNED) for sign in (1, -1)), -size)
    return [size + step for step in steps if step and size + step >= 0]


class _Pruner:
    def __init__(self, inquiry: Inquiry, granted: Iterable[Node]) -> None:
        self._inquiry = inquiry
        self._solver = Solver(None, inquiry.solver.limits)
        self._grant(granted)

    def irredundant(self, claims: list[Node]) -> list[Node]:
        """Each half is pruned with the other granted, so a claim is granted only log(n) times."""
        if self._inquiry.is_spent:
            return claims
        if len(claims) == 1:
            return [] if self._inquiry.proves(claims[0], solver=self._solver) else claims
        first, second = claims[: len(claims) // 2], claims[len(claims) // 2 :]
        second = self._irredundant_given(second, first)
        return self._irredundant_given(first, second) + second

    def _irredundant_given(self, claims: list[Node], others: list[Node]) -> list[Node]:
        with self._solver.scopes.temporary():
            self._grant(others)
            return self.irredundant(claims)

    def _grant(self, claims: Iterable[Node]) -> None:
        with self._solver.trusting():
            for claim in claims:
                self._solver.assume(claim)
