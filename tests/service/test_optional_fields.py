"""Generated clients send null for an optional field that was not set."""

import httpx

from dimsolve import Context
from dimsolve.context.catalog import OPS, apply_op, read_op


def test_every_optional_field_of_an_op_may_be_null():
    required = {"shape": [1], "to": [1], "shapes": [], "exprs": [], "language": "c", "fact": "n > 0", "claim": "n > 0"}
    required["loops"] = []
    for op in OPS.values():
        fields = {name: required.get(name, "n") if field.required else None for name, field in op.fields.items()}
        assert read_op(Context(), {"op": op.name, **fields})[0] is op


def test_a_null_explain_explains_nothing():
    assert apply_op(Context(), {"op": "is_gt_one", "expr": "n", "explain": None}) == {"verdict": "sometimes"}


def test_every_optional_field_of_a_request_may_be_null(service_url):
    created = httpx.post(f"{service_url}/v1/contexts", json={"ops": None, "fork": None, "join": None})
    assert (created.status_code, created.json()["results"]) == (201, [])
    ops = [{"op": "assume", "fact": "false"}, {"op": "assume", "fact": "n > 1"}]
    body = {"ops": ops, "atomic": None, "if_version": None}
    reply = httpx.post(f"{service_url}/v1/contexts/{created.json()['id']}/ops", json=body).json()
    assert [result["ok"] for result in reply["results"]] == [False, True]


def test_null_ops_with_an_idempotency_key_create_one_context(service_url):
    request = {"json": {"ops": None}, "headers": {"Idempotency-Key": "null-ops"}}
    first, second = (httpx.post(f"{service_url}/v1/contexts", **request) for _ in range(2))
    assert (first.status_code, first.json()) == (201, second.json())
