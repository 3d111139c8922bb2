"""Two services on one database, for each database."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service.api import assume, check, id_of, ok, problem, scope
from tests.service.test_routes import ONE_OF_EACH


@pytest.fixture
def key():
    return uuid.uuid4().hex


def test_no_reply_comes_from_a_stale_cache(replicas):
    first, second = replicas
    context = first.create(scope("checkpoint"))
    assert second.verdict(context, "n > 4") == "sometimes"
    ok(first.ops(context, assume("n > 4")))
    assert second.verdict(context, "n > 4") == "always"
    ok(second.ops(context, scope("restore")))
    assert first.verdict(context, "n > 4") == "sometimes"
    problem(first.ops(context, check("n > 4"), if_version=2), 409, "version_mismatch")
    second.http.delete(context)
    problem(first.ops(context, check("n > 4")), 404, "context_not_found")


def test_a_replay_gives_the_same_context(replicas):
    first, second = replicas
    context = first.create(default_min=1)
    unnamed = {"op": "tensor", "name": "u", "shape": [None, -1]}
    ok(first.ops(context, unnamed | {"name": "undone"}, assume("1 > 2"), atomic=True))
    for op in [*ONE_OF_EACH, assume("n == 3"), unnamed]:
        ok(first.ops(context, op))
    assert second.describe(context) == first.describe(context)


def test_concurrent_writers_are_serialised(replicas):
    context = replicas[0].create()

    def write(index):
        return ok(replicas[index % 2].ops(context, assume(f"a{index} > 1"), assume(f"b{index} > 1")))["version"]

    with ThreadPoolExecutor(8) as pool:
        versions = list(pool.map(write, range(48)))
    assert sorted(versions) == list(range(1, 49))
    in_order = [f"{name}{index} > 1" for index in sorted(range(48), key=versions.__getitem__) for name in "ab"]
    assert replicas[0].facts(context) == replicas[1].facts(context) == in_order


def test_of_racing_contradictions_one_is_accepted(replicas):
    context = replicas[0].create()
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda size: ok(replicas[size % 2].ops(context, assume(f"n == {size}"))), range(8))
    assert sum(reply["results"][0]["ok"] for reply in replies) == 1


def test_of_racing_writers_with_one_if_version_one_wins(replicas):
    context = replicas[0].create()
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda i: replicas[i % 2].ops(context, assume(f"n{i} > 1"), if_version=0), range(8))
    assert sorted(reply.status_code for reply in replies) == [200] + [409] * 7


def test_a_repeat_with_a_key_is_applied_once(replicas, key):
    first, second = replicas
    context = first.create()
    original = first.ops(context, assume("n > 1"), key=key, if_version=0)
    ok(first.ops(context, assume("m > 1")))
    for if_version in 0, 2:
        repeat = second.ops(context, assume("n > 1"), key=key, if_version=if_version)
        assert (repeat.content, repeat.headers["dimsolve-version"]) == (original.content, "1")
    assert second.facts(context) == ["n > 1", "m > 1"]
    problem(second.ops(context, assume("n > 2"), key=key), 422, "idempotency_key_reused")
    problem(second.ops(first.create(), assume("n > 1"), key=key), 422, "idempotency_key_reused")


@pytest.mark.parametrize("fields", [{}, {"if_version": 0}])
def test_simultaneous_repeats_are_applied_once(replicas, key, fields):
    def from_both(send):
        with ThreadPoolExecutor(6) as pool:
            (reply,) = {(reply.status_code, reply.text): reply for reply in pool.map(send, replicas * 3)}.values()
        return reply

    created = from_both(lambda api: api.post("/v1/contexts", {}, f"create-{key}"))
    context = f"/v1/contexts/{created.json()['id']}"
    assert ok(from_both(lambda api: api.ops(context, assume("n > 1"), key=key, **fields)))["version"] == 1
    assert replicas[0].facts(context) == ["n > 1"]
    assert from_both(lambda api: api.http.delete(context, headers={"Idempotency-Key": f"d-{key}"})).status_code == 204


def test_a_repeat_that_changed_nothing_gets_the_same_reply(replicas, key):
    first, second = replicas
    context = first.create(scope("checkpoint"), assume("n > 4"))
    requests = {f"q-{key}": check("n > 4"), f"f-{key}": assume("n == 2")}
    originals = [first.ops(context, op, key=key).text for key, op in requests.items()]
    ok(first.ops(context, scope("restore")))
    assert [second.ops(context, op, key=key).text for key, op in requests.items()] == originals
    assert second.facts(context) == []


def test_a_refused_request_does_not_use_up_its_key(replicas, key):
    context = replicas[0].create()
    assert replicas[0].ops(context, assume("n >"), key=key).status_code == 422
    assert ok(replicas[0].ops(context, assume("n > 1"), key=key))["version"] == 1


def test_a_proxys_key_counts_only_for_changes(replicas, key):
    context, headers = replicas[0].create(), {"Dimsolve-Retry-Key": key}
    assert ok(replicas[0].post(f"{context}/check", {"claim": "n > 1"}, headers=headers))["verdict"] == "sometimes"
    for api in replicas:
        ok(api.post(f"{context}/assume", {"fact": "n > 1"}, headers=headers))
    assert ok(replicas[0].post(f"{context}/check", {"claim": "n > 1"}, headers=headers))["verdict"] == "always"
    assert replicas[0].facts(context) == ["n > 1"]


@pytest.mark.parametrize("label", ["a\0b", "\ud800", "'); DROP TABLE dimsolve_contexts; --", "层 🙂"])
def test_any_label_is_stored_exactly(replicas, key, label):
    first, second = replicas
    context = first.create(assume("n > 1", label=label))
    refusal = ok(second.ops(context, assume("n == 0"), key=key))["results"][0]
    assert refusal["conflict"] == [{"fact": "n > 1", "label": label}]
    assert second.describe(second.create(fork=id_of(context)))["facts"] == refusal["conflict"]
    assert second.http.get(context, headers={"Accept": "text/plain"}).status_code == 200
    assert second.http.get(f"{context}/export?format=smtlib").status_code == 200
    problem(second.http.get("/v1/contexts/%00"), 404, "context_not_found")
