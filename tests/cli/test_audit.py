import json

import pytest
import z3

from benchmarks import compiles
from dimsolve import Context

LOOPS = [{"name": "o", "extent": "ceildiv(n, 8)"}, {"name": "i", "extent": 8}]
FACTS = [
    {"op": "declare", "name": "k", "min": -4, "max": 64},
    {"op": "assume", "fact": "n == 8*k + 8", "label": "pad"},
    {"op": "add_range", "expr": "n", "min": 16},
    {"op": "add_gt_one", "expr": "m"},
    {"op": "tensor", "name": "x", "shape": [None, "n"], "dtype": "float16"},
    {"op": "tensor", "name": "y", "shape": ["m", 4], "dtype": "float32"},
    {"op": "checkpoint", "name": "c"},
    {"op": "add_equal", "lhs": "m", "rhs": 3},
    {"op": "restore", "name": "c"},
]
# An op that follows FACTS, and a change to its answer that makes it wrong.
CHANGES = [
    ({"op": "check", "claim": "m == 3"}, {"verdict": "always"}),
    ({"op": "check", "claim": "m == 3"}, {"verdict": "never"}),
    ({"op": "check", "claim": "m == 3"}, {"verdict": "never", "reason": "effort"}),
    ({"op": "check", "claim": "q >= 0", "explain": True}, {"defaults": ["q >= 1"]}),
    ({"op": "check", "claim": "n % 8 == 0"}, {"verdict": "sometimes"}),
    ({"op": "check", "claim": "n > 0"}, {"verdict": "unknown", "reason": "undefined"}),
    ({"op": "check", "claim": "q // q == 1"}, {"requires": []}),
    ({"op": "check", "claim": "m > 9", "given": ["m > n"]}, {"verdict": "sometimes"}),
    ({"op": "check", "claim": "n % 4 == 0", "explain": True}, {"because": []}),
    ({"op": "check", "claim": "m > 0", "explain": True}, {"because": [{"fact": "m > 7", "label": None}]}),
    ({"op": "check", "claim": "n > 99", "explain": True}, {"example": {"n": 100, "k": 11, "x.dim0": 0}}),
    ({"op": "check", "claim": "n > 99", "explain": True}, {"counterexample": {"n": 520, "k": 64}}),
    ({"op": "check", "claim": "m > 0", "given": ["m < 1"]}, {"conflict": []}),
    ({"op": "check", "claim": "8*o + i < n", "loops": LOOPS}, {"verdict": "sometimes"}),
    ({"op": "check", "claim": "i > 0", "loops": [{"name": "i", "extent": "8 - n"}]}, {"verdict": "sometimes"}),
    ({"op": "is_equal", "lhs": "n", "rhs": "m"}, {"verdict": "never"}),
    ({"op": "is_broadcastable", "lhs": "n", "rhs": "m"}, {"verdict": "always"}),
    ({"op": "is_gt_one", "expr": "k"}, {"verdict": "always"}),
    ({"op": "assume", "fact": "m > 5"}, {"ok": False, "conflict": []}),
    ({"op": "assume", "fact": "m > 5"}, {"implied": True}),
    ({"op": "assume", "fact": "n == 20"}, {"ok": True}),
    ({"op": "assume", "fact": "n == 20"}, {"conflict": [{"fact": "m > 1", "label": None}]}),
    ({"op": "assume", "fact": "n == 20"}, {"conflict": [{"fact": f} for f in ("m > 1", "n == 8*k + 8")]}),
    ({"op": "add_equal", "lhs": "p", "rhs": "m + 1"}, {"substitutions": [{"symbol": "p", "expr": "m"}]}),
    ({"op": "declare", "name": "m", "max": 1}, {"ok": True}),
    ({"op": "resolve", "expr": "n // 8"}, {"expr": "k"}),
    ({"op": "resolve", "expr": "n % 8"}, {"value": 1}),
    ({"op": "resolve", "expr": "q*0 + 1"}, {"expr": "q // q"}),
    ({"op": "bounds", "expr": "n"}, {"max": 512}),
    ({"op": "bounds", "expr": "n"}, {"min": 15}),
    ({"op": "bounds", "expr": "n"}, {"max": None}),
    ({"op": "input_range", "expr": "k"}, {"max": 8}),
    ({"op": "stride", "expr": "n"}, {"modulus": 16}),
    ({"op": "values", "expr": "k % 3"}, {"values": [0, 1]}),
    ({"op": "suggest", "claim": "n < 100"}, {"suggestions": [{"facts": ["k < 50"]}]}),
    ({"op": "cases", "exprs": ["broadcast(q, m)"]}, {"cases": [{"when": ["q == 1"], "exprs": ["m"]}]}),
    ({"op": "alias", "name": "x", "of": "y"}, {"implied": True}),
    ({"op": "tensor", "name": "y", "shape": [1, 4]}, {"ok": True}),
    ({"op": "reshape", "shape": "x", "to": [-1, 8]}, {"shape": ["x.dim0*k", 8]}),
    ({"op": "broadcast_shapes", "shapes": ["y", ["q", 1]]}, {"shape": ["q", 4]}),
    ({"op": "shape", "name": "x"}, {"bytes": "x.dim0*n"}),
    ({"op": "same_numel", "lhs": "y", "rhs": [2, "2*m"]}, {"verdict": "sometimes"}),
    ({"op": "same_shape", "lhs": "y", "rhs": "x"}, {"verdict": "sometimes"}),
    ({"op": "bind", "shapes": {"x": [2, 24]}}, {"sizes": {"k": 3}}),
    ({"op": "bind", "shapes": {"x": [2, 20]}}, {"conflict": []}),
    ({"op": "bind", "shapes": {"y": [2, 5]}, "sizes": {"q": 1}}, {"conflict": [{"fact": "m > 7"}]}),
    ({"op": "region", "expr": "8*o + i", "loops": LOOPS}, {"max": "n - 2"}),
    ({"op": "region", "expr": "8*o + i", "loops": LOOPS}, {"max": "n"}),
    ({"op": "region", "expr": "8*o + i", "loops": LOOPS}, {"max": None}),
    ({"op": "region", "expr": "(i + 3) % 8", "loops": LOOPS}, {"min": "-1"}),
    ({"op": "fits", "expr": "n*n - n*n", "dtype": "int16", "explain": True}, {"verdict": "always", "because": None}),
    ({"op": "fits", "expr": "n*n*2 // 4", "dtype": "int16"}, {"at": "n*n*2"}),
    ({"op": "fits", "expr": "n*n*2 // 4", "dtype": "int16"}, {"at": "m"}),
    ({"op": "fits", "expr": "n + -3", "dtype": "uint32"}, {"verdict": "always"}),
]


@pytest.fixture
def audit(dimsolve, tmp_path):
    def audit(lines, *options):
        (tmp_path / "ops.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
        return dimsolve("audit", tmp_path / "ops.jsonl", *options)

    return audit


def recorded(ops):
    return [op | {"result": result} for op, result in zip(ops, Context().run(ops), strict=True)]


@pytest.mark.parametrize(("op", "change"), CHANGES, ids=lambda value: json.dumps(value)[:40])
def test_an_answer_is_confirmed_and_a_changed_one_is_refuted(audit, op, change):
    lines = recorded([*FACTS, op])
    outcome = audit(lines, "--json")
    report = json.loads(outcome.out)
    undecided = op["op"] == "reshape" and z3.get_version() < (5,) and report["undecided"] == 1  # a product of sizes
    assert (outcome.code, report["confirmed"], report["undecided"], report["refuted"]) == (
        0,
        8 - undecided,
        undecided,
        [],
    )
    lines[-1]["result"] |= change
    outcome = audit(lines, "--json")
    assert (outcome.code, [each["op_index"] for each in json.loads(outcome.out)["refuted"]]) == (1, [len(FACTS)])


def test_a_shape_that_only_a_negative_dim_would_fit_is_rightly_refused(audit):
    shapes = [{"op": "tensor", "name": "x", "shape": [dim]} for dim in ("2*a + 1", "a")]
    assert audit([{"op": "declare", "name": "a", "min": None}, *shapes]).out == "3 confirmed, 0 undecided, 0 refuted\n"


def test_a_refutation_names_the_line_and_the_sizes(audit):
    lines = [{"op": "assume", "fact": "n < 8"}, {"op": "check", "claim": "n != 7", "result": {"verdict": "always"}}]
    assert audit(lines).out.splitlines() == [
        "refuted: line 2 (check): the claim is false, as at n = 7",
        "1 confirmed, 0 undecided, 1 refuted",
    ]


def test_a_record_that_a_program_wrote_is_audited_with_its_default_min(dimsolve, tmp_path, monkeypatch):
    monkeypatch.setenv("DIMSOLVE_RECORD", str(tmp_path))
    context = Context(1)
    with context.scope():
        context.assume("n == 4")
    assert context.check("n > 0") and not context.check("n == 4")
    (record,) = tmp_path.iterdir()
    assert dimsolve("audit", record)[:2] == (0, "3 confirmed, 0 undecided, 0 refuted\n")
    assert dimsolve("audit", record, "--default-min", 0).code == 1


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ({"op": "check", "claim": "n >", "result": {"verdict": "always"}}, "expected a number"),
        ({"op": "check", "claim": "n > 1", "result": {"verdict": "yes"}}, "not a verdict"),
        ({"op": "check", "claim": "n > 1", "result": "always"}, "must be an object"),
        ({"op": "bounds", "expr": "n", "result": {"min": "0"}}, "'min'"),
        ({"op": "cases", "exprs": ["n"], "result": {"cases": [{"when": [], "exprs": []}]}}, "as many"),
        ({"op": "bind", "shapes": {"x": [1, 2]}, "result": {"ok": True}}, "rank 1"),
        ({"op": "bind", "exprs": ["m"], "result": {"ok": True, "values": 5}}, "'values'"),
        ({"op": "bind", "result": {"ok": True, "shapes": {"x": 5}}}, "'x'"),
        ({"op": "restore", "name": "c", "result": {"ok": True}}, "no checkpoint"),
    ],
)
def test_a_malformed_line_is_an_error_that_names_it(audit, line, cause):
    outcome = audit([{"op": "tensor", "name": "x", "shape": ["m"], "result": {"ok": True}}, line])
    assert outcome.code == 2 and "line 2" in outcome.err and cause in outcome.err


@pytest.mark.slow
@pytest.mark.parametrize("index", range(10))
def test_a_recorded_compile_is_confirmed(audit, index):
    ops = [{"op": op["op"], **compiles.fields(op)} for op in list(compiles.compiles())[index]]
    report = json.loads(audit(ops, "--json").out)
    assert report["refuted"] == []
    assert report["undecided"] + report["skipped"] < 0.01 * report["confirmed"]


@pytest.mark.parametrize(
    ("claim", "holds"),
    [
        ("n % 4 == 0", True),
        ("n % 32 == 0", False),
        ("new >= 1", True),
        ("n // (m - 1) * 0 == 0", True),
        ("m > 1", False),
    ],
)
def test_a_claims_script_is_unsat_exactly_when_it_holds_where_defined(claim, holds):
    context, solver = Context(1), z3.Solver()
    context.assume("n % 16 == 0")
    solver.from_string(context.to_smtlib(claim=claim))
    assert solver.check() == (z3.unsat if holds else z3.sat)
