"""What a report shows, as the data that its script reads. A key named `tree` is a row of `trees`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from dimsolve.expr.syntax import COMPARISONS, Node, call, walk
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
    """Each with the values at which its range could end, and the claims that tell which of those it can take."""
    required = [trees.parse(each.fact) for each in inference.data_requires]
    for name, symbol in inference.data_symbols.items():
        claims = [*map(trees.parse, symbol.facts), *(claim for claim in required if name in claim.names)]
        limits = [limit for claim in claims for limit in _limits_on(name, claim)]
        constants = [limit for limit in (symbol.min, symbol.max) if limit is not None]
        yield {
            "name": name,
            "label": symbol.label,
            "facts": symbol.facts,
            "maxTree": trees.add(symbol.max),
            "endTrees": [*map(trees.add, constants), *map(trees.add_tree, limits)],
            "claimTrees": [trees.add_tree(claim) for claim in claims],
        }


def _limits_on(name: str, claim: Node) -> Iterator[Node]:
    for node in walk(claim):
        for side, other in (node.args, node.args[::-1]) if node.op in COMPARISONS else ():
            if side.op == "name" and side.value == name:
                yield from (other, call("+", other, -1), call("+", other, 1))
