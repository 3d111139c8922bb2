"""What `check_shapes` computes and checks, in no particular language."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from dimsolve.analyses.guards.redundancy import Check, necessary
from dimsolve.analyses.guards.solving import Formula, Root, Solution
from dimsolve.analyses.trees import replaced
from dimsolve.decide.inquiry import Exhausted, Inquiry
from dimsolve.decide.solver import Solver
from dimsolve.expr.syntax import Node, all_of, bottom_up, call, conjuncts, holding, negation, show, symbol, within
from dimsolve.results import Reason
from dimsolve.tensors.table import TensorTable

_COMMUTATIVE = ("+", "*", "min", "max")


@dataclass(frozen=True)
class Plan:
    """Read the dims, compute the definitions, then make the checks. None of them can be undefined."""

    inputs: Mapping[str, tuple[str, ...]]  # tensor -> the variables that hold its dims
    definitions: Sequence[Formula | Root]
    checks: Sequence[Check]
    symbols: Mapping[str, tuple[Node, ...]]  # symbol -> the conditions under which it is determined
    unchecked: tuple[Reason, ...]

    def identifiers(self) -> dict[str, str]:
        """A distinct ASCII identifier for each variable. The prefix keeps it clear of keywords and macros."""
        identifiers: dict[str, str] = {}
        taken: set[str] = set()
        for index, name in enumerate([*itertools.chain(*self.inputs.values()), *self.symbols]):
            plain = "v_" + "".join(c if c.isascii() and c.isalnum() else "_" for c in name[-40:]).strip("_")
            identifiers[name] = f"v{index}{plain[1:]}" if plain in taken else plain
            taken.add(plain)
        return identifiers


def plan_guards(table: TensorTable, inquiry: Inquiry) -> Plan:
    solver = table.solver
    inputs = {
        name: tuple(_dim_variable(name, axis) for axis in range(len(tensor.dims)))
        for name, tensor in table.tensors.items()
        if tensor.role == "input"
    }
    inputs = _made_distinct(inputs, set(solver.names))
    dims = {variable: dim for name in inputs for variable, dim in zip(inputs[name], table[name].dims, strict=True)}
    solution = Solution(inquiry, dims)
    required = _solve(solution, [*_dim_equations(table, inputs), *_facts(solver)], dims)
    symbols = {name: solution.conditions[name] for name in solver.names if name in solution.conditions}
    checks, unchecked = _sort_out(solution, [*required, *_ranges(solver, symbols)])
    checks += [Check(premise, Reason(show(premise), None)) for premise in solution.premises]
    if unchecked:
        checks += _consequences(inquiry, dims)
    return Plan(
        inputs, solution.definitions, necessary(inquiry, dims, solution.definitions, checks), symbols, unchecked
    )


def _made_distinct(inputs: Mapping[str, tuple[str, ...]], taken: set[str]) -> dict[str, tuple[str, ...]]:
    def unused(variable: str) -> str:
        copies = itertools.chain([variable], (f"{variable}#{copy}" for copy in itertools.count(len(taken))))
        chosen = next(name for name in copies if name not in taken)
        taken.add(chosen)
        return chosen

    return {name: tuple(map(unused, variables)) for name, variables in inputs.items()}


def _dim_variable(tensor: str, axis: int) -> str:
    return f"{''.join(c if c.isprintable() and c != '`' else '_' for c in tensor[-80:])}.shape[{axis}]"


def _dim_equations(table: TensorTable, inputs: Mapping[str, tuple[str, ...]]) -> Iterator[Check]:
    for name, variables in inputs.items():
        for variable, dim in zip(variables, table[name].dims, strict=True):
            claim = call("==", symbol(variable), dim)
            yield Check(claim, Reason(show(claim), None))


def _facts(solver: Solver) -> Iterator[Check]:
    for entry in solver.entries:
        reason = Reason(entry.text, entry.label)
        yield from (Check(part, reason) for part in conjuncts(entry.claim))


def _ranges(solver: Solver, names: Mapping[str, object]) -> Iterator[Check]:
    for name in names:
        for claim in conjuncts(within(symbol(name), *solver.declared_range(name))):
            yield Check(claim, Reason(show(claim), None))


def _solve(solution: Solution, required: list[Check], dims: Mapping[str, Node]) -> list[Check]:
    """Define what can be defined, and restate what is required over the dims where that helps."""
    derived: list[Node] = []

    def extend() -> None:
        solution.extend([claim for claim in (*(check.claim for check in required), *derived) if claim.op == "=="])

    extend()
    with contextlib.suppress(Exhausted):
        derived.extend(_derived_equations(solution))
    solution.inquiry.renew()
    extend()
    opaque = {_unordered(dim)[dim]: name for name, dim in reversed(list(dims.items())) if solution.unknowns(dim)}
    if opaque:
        required = [replace(check, claim=_over_dims(check.claim, opaque)) for check in required]
        derived = [_over_dims(claim, opaque) for claim in derived]
        extend()
    return required


def _derived_equations(solution: Solution) -> Iterator[Node]:
    """Equalities that no fact states: `a > 1`, `b > 1` and `broadcastable(a, b)` give `a == b`."""
    solver = solution.inquiry.solver
    if any(name not in solution.conditions for name in solver.names):
        for name in list(solver.names):
            size, value = symbol(name), solution.inquiry.simplify(symbol(name))
            if value.names != (name,):
                yield call("==", size, value)


def _unordered(root: Node) -> dict[Node, Node]:
    """For each part, a key that is the same for expressions that differ only in the order of terms and factors."""
    keys: dict[Node, Node] = {}
    for node in bottom_up(root):
        args = [keys[arg] for arg in node.args]
        keys[node] = Node(node.op, tuple(sorted(args, key=id) if node.op in _COMMUTATIVE else args), node.value)
    return keys


def _over_dims(claim: Node, opaque: Mapping[Node, str]) -> Node:
    """`claim` with the dims that cannot be solved, such as `past + seq`, read from the input."""
    restated = replaced(claim, {node: symbol(opaque[key]) for node, key in _unordered(claim).items() if key in opaque})
    is_own_definition = claim.op == "==" and restated.args[0].op == "name" and restated.args[0] is restated.args[1]
    return claim if is_own_definition else restated


def _sort_out(solution: Solution, required: Sequence[Check]) -> tuple[list[Check], tuple[Reason, ...]]:
    """The checks that can be made, and the facts that they do not settle for every input."""
    checks: list[Check] = []
    unchecked: dict[Reason, None] = {}
    for check in required:
        if solution.unknowns(check.claim):
            unchecked[check.reason] = None
            continue
        names = [name for name in check.claim.names if name != solution.sources.get(check.claim)]
        conditions = solution.conditions_of(names)
        claim = holding(check.claim)
        checks.append(Check(call("or", negation(all_of(conditions)), claim) if conditions else claim, check.reason))
        # An undetermined symbol can always meet the facts that are about it alone.
        if conditions and len(check.claim.names) > 1:
            unchecked[check.reason] = None
    return checks, tuple(unchecked)


def _consequences(inquiry: Inquiry, dims: Mapping[str, Node]) -> list[Check]:
    """The range and alignment of each dim, through which unchecked facts still refuse some inputs."""
    claims: list[Node] = []
    with contextlib.suppress(Exhausted):
        for variable, dim in dims.items():
            bounds, stride = inquiry.bounds(dim), inquiry.stride(dim)
            claims += conjuncts(within(symbol(variable), bounds.min, bounds.max))
            if stride.modulus > 1:
                claims.append(call("==", call("%", symbol(variable), stride.modulus), stride.remainder))
    return [Check(claim, Reason(show(claim), None)) for claim in claims]
