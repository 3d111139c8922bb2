"""An unknown checkpoint or tensor is a 422 even where a conflict would have ended the batch before it."""

import httpx
import pytest

HELD = [{"op": "tensor", "name": "x", "shape": ["n"]}, {"op": "checkpoint", "name": "old"}]
CONFLICT = {"op": "assume", "fact": "n < 0"}


def after_a_conflict(service_url, ops):
    context_id = httpx.post(f"{service_url}/v1/contexts", json={"ops": HELD}).json()["id"]
    return httpx.post(f"{service_url}/v1/contexts/{context_id}/ops", json={"ops": [CONFLICT, *ops], "atomic": True})


@pytest.mark.parametrize(
    ("ops", "code"),
    [
        ([{"op": "restore", "name": "other"}], "unknown_checkpoint"),
        ([{"op": "release", "name": "old"}, {"op": "restore", "name": "old"}], "unknown_checkpoint"),
        ([{"op": "shape", "name": "y"}], "unknown_tensor"),
        ([{"op": "alias", "name": "x", "of": "y"}], "unknown_tensor"),
        ([{"op": "reshape", "shape": ["n"], "to": "y"}], "unknown_tensor"),
        ([{"op": "same_shape", "lhs": "x", "rhs": "y"}], "unknown_tensor"),
        ([{"op": "same_numel", "lhs": "y", "rhs": [1]}], "unknown_tensor"),
        ([{"op": "broadcast_shapes", "shapes": [["n"], "y"]}], "unknown_tensor"),
        ([{"op": "bind", "shapes": {"y": [1]}}], "unknown_tensor"),
    ],
)
def test_an_unknown_name_is_refused(service_url, ops, code):
    reply = after_a_conflict(service_url, ops)
    assert (reply.status_code, reply.json()["code"], reply.json()["op_index"]) == (422, code, len(ops))


def test_names_that_the_context_or_the_batch_gives_are_known(service_url):
    ops = [
        {"op": "tensor", "name": "y", "shape": ["n"]},
        {"op": "same_shape", "lhs": "x", "rhs": "y"},
        {"op": "checkpoint", "name": "old"},
        {"op": "release", "name": "old"},
        {"op": "restore", "name": "old"},
        {"op": "restore", "name": "old"},
    ]
    reply = after_a_conflict(service_url, ops)
    assert (reply.status_code, [result["ok"] for result in reply.json()["results"]]) == (200, [False])
