"""What a report shows, as the data that its script reads. A key that ends in `tree` is a row of `trees`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from dimsolve.expr import syntax
from dimsolve.expr.syntax import Node, call, conjuncts, within
from dimsolve.graph.costs.questions import CostAt, Fit
from dimsolve.graph.dtypes import BITS
from dimsolve.graph.report.first_sizes import first_sizes
from dimsolve.graph.report.trees import Trees
from dimsolve.graph.requirements import Requirement

if TYPE_CHECKING:
    from dimsolve.graph.result import Inference

_TOTALS = ("flops", "peak_bytes", "weight_bytes", "bytes")


def contents_of(inference: Inference, title: str) -> dict[str, Any]:
    trees, cost = Trees(), inference.cost
    requires = [*(Requirement(fact, "given") for fact in inference.given), *inference.requires]
    sizes = first_sizes(inference.input_symbols, (each.fact for each in requires), _asked_sizes(inference))
    contents = {
        "title": title,
        "sizes": [[name, str(size)] for name, size in sizes.items()],
        "inputs": inference.inputs,
        "outputs": inference.outputs,
        "weights": inference.weights,
        "tensors": list(_tensors(inference, trees)),
        "requires": _claims(requires, trees),
        "requiresComplete": inference.requires_complete,
        "exactWhile": _claims(inference.exact_while, trees),
        "dataSymbols": list(_data_symbols(inference, trees)),
        "dataRequires": _claims(inference.data_requires, trees),
        "unsupported": [each.to_dict() for each in inference.unsupported],
        "totals": {name: {"text": getattr(cost, name), "tree": trees.add(getattr(cost, name))} for name in _TOTALS},
        "exact": cost.exact,
        "nodes": [
            {"name": row.node, "op": row.op, "flopsTree": trees.add(row.flops), "liveTree": trees.add(row.live_bytes)}
            for row in cost.nodes
        ],
    }
    return contents | {"trees": trees.rows}


def _asked_sizes(inference: Inference) -> dict[str, int]:
    at, fit = inference.answers.get("at"), inference.answers.get("fit")
    sizes = dict(at.sizes) if isinstance(at, CostAt) else {}
    return sizes | {fit.symbol: fit.value} if isinstance(fit, Fit) and fit.value is not None else sizes


def _claims(requirements: Iterable[Requirement], trees: Trees) -> list[dict[str, Any]]:
    return [
        each.to_dict() | {"tree": trees.add(each.fact), "names": trees.parse(each.fact).names} for each in requirements
    ]


def _tensors(inference: Inference, trees: Trees) -> Iterator[dict[str, Any]]:
    for name, info in inference.tensors.items():
        dims = None if info.shape is None else [{"text": str(dim), "tree": trees.add(dim)} for dim in info.shape]
        yield {"name": name, "dtype": info.dtype, "bits": BITS.get(info.dtype or ""), "dims": dims}


def _data_symbols(inference: Inference, trees: Trees) -> Iterator[dict[str, Any]]:
    required = [trees.parse(each.fact) for each in inference.data_requires]
    for name, symbol in inference.data_symbols.items():
        stated = [within(syntax.symbol(name), symbol.min, symbol.max), *map(trees.parse, symbol.facts), *required]
        claims = [part for claim in stated if name in claim.names for part in conjuncts(claim)]
        yield {"name": name, "label": symbol.label, "facts": symbol.facts} | {
            key: [trees.add_tree(limit) for claim in claims if (limit := _limit(name, claim, is_upper))]
            for key, is_upper in (("lowTrees", False), ("highTrees", True))
        }


def _limit(name: str, claim: Node, is_upper: bool) -> Node | None:
    """The upper or lower limit that a claim plainly puts on a symbol, if it does."""
    if claim.op in ("and", "or"):
        limits = [limit for part in claim.args if (limit := _limit(name, part, is_upper))]
        if not limits or (claim.op == "or" and len(limits) < len(claim.args)):
            return None
        return call("min" if is_upper == (claim.op == "and") else "max", *limits)
    if claim.op not in ("==", "<", "<=", ">", ">="):
        return None
    smaller, larger = claim.args[::-1] if ">" in claim.op else claim.args
    sides = (smaller, larger) if is_upper else (larger, smaller)
    for side, other in (sides, sides[::-1]) if claim.op == "==" else (sides,):
        if side.op == "name" and side.value == name:
            return other if "=" in claim.op else call("+", other, -1 if is_upper else 1)
    return None
