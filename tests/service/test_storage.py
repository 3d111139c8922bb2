"""The log: old files, other formats, expiry and a database that goes back in time."""

import contextlib
import json
import shutil
import sqlite3
import time
from pathlib import Path

import pytest

from dimsolve_app.storage.database import Database
from dimsolve_app.storage.records import LoggedOp, Receipt, Reply, encode_change
from dimsolve_app.storage.store import Store
from tests.service.api import Api, assume, id_of, ok, problem
from tests.service.processes import Service, wait_until

# Written by version 0.1.0. Never regenerate it: every later version must open it as it is.
OLD_FILE = Path(__file__).parent / "fixtures/format-1.sqlite"
OLD_CONTEXTS = json.loads(OLD_FILE.with_suffix(".json").read_text())


def sql(path, statement, *parameters):
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement, parameters).fetchall()


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return Path(shutil.copy(OLD_FILE, tmp_path_factory.mktemp("old") / "contexts.db"))


@pytest.fixture(scope="module")
def api(file):
    """A service on the old file, with limits lower than those it was written under."""
    lowered = {"max_facts": 3, "max_expression_bytes": 24, "max_literal_digits": 3, "max_exponent": 2, "max_nesting": 2}
    with Service(file.parent, context_idle_seconds=0, **lowered) as service:
        yield Api(service.url)


@pytest.mark.parametrize("stored", OLD_CONTEXTS, ids=lambda stored: stored["about"])
def test_an_old_file_opens_whatever_the_limits_are_now(api, stored):
    context = f"/v1/contexts/{stored['id']}"
    document = api.describe(context)
    assert (document["version"], list(document["tensors"])) == (stored["version"], stored["tensors"])
    assert set(stored["labels"]) <= {fact["label"] for fact in document["facts"]}
    for claim, verdicts in stored["verdicts"].items():
        assert api.verdict(context, claim) in verdicts


def test_the_limits_hold_again_after_a_replay(api):
    context = f"/v1/contexts/{OLD_CONTEXTS[0]['id']}"
    problem(api.post(f"{context}/check", {"claim": "n > 12345"}), 422, "literal_too_large")
    assert api.post(f"{context}/assume", {"fact": "w > 1"}).status_code == 422


def test_the_log_holds_the_callers_accepted_ops(api, file):
    context = api.create()
    ok(api.ops(context, assume("n>1", label="x"), assume("n == 0"), {"op": "bounds", "expr": "n"}))
    query = "SELECT format, ops FROM dimsolve_changes WHERE context_id = ? AND version = 1"
    [(log_format, ops)] = sql(file, query, id_of(context))
    assert (log_format, json.loads(ops)) == (1, {"ops": [assume("n>1", label="x")], "unverified": []})


def test_a_later_format_is_refused_and_never_skipped(api, file):
    context = api.create()
    sql(file, "INSERT INTO dimsolve_changes VALUES (?, 1, 'later', 2, '')", id_of(context))
    sql(file, "UPDATE dimsolve_contexts SET version = 1, stamp = 'later' WHERE id = ?", id_of(context))
    problem(api.http.get(context), 503, "unknown_log_format")


def test_a_version_number_used_again_after_a_backup_is_not_mistaken(api, file):
    context = api.create(assume("n == 1"))
    other = encode_change(1, "other", [LoggedOp(assume("n == 2"))])
    sql(file, "UPDATE dimsolve_changes SET stamp = 'other', ops = ? WHERE context_id = ?", other.ops, id_of(context))
    sql(file, "UPDATE dimsolve_contexts SET stamp = 'other' WHERE id = ?", id_of(context))
    assert api.verdict(context, "n == 2") == "always"


def test_idle_contexts_expire_and_questions_keep_one_alive(start_service, tmp_path):
    api, file = Api(start_service(context_idle_seconds=1000).url), tmp_path / "contexts.db"
    idle, used = api.create(), api.create()
    sql(file, "UPDATE dimsolve_contexts SET used_at = used_at - 900")
    api.verdict(used, "n > 1")
    wait_until(lambda: sql(file, "SELECT id FROM dimsolve_contexts WHERE used_at > ?", time.time() - 500))
    sql(file, "UPDATE dimsolve_contexts SET used_at = used_at - 900")
    assert api.verdict(used, "n > 1") == "sometimes"
    problem(api.http.get(idle), 404, "context_not_found")
    problem(api.post("/v1/contexts", {"fork": id_of(idle)}), 404, "context_not_found")


@pytest.fixture
def store(tmp_path):
    with contextlib.closing(Database(f"sqlite:///{tmp_path}/new/folder/contexts.db")) as database:
        yield Store(database)


def test_a_sweep_deletes_only_what_has_expired(store):
    reply = Reply(201, b"{}", 0)
    store.create("old", "", 0, encode_change(0, "a", []), Receipt("old", "", keep_seconds=-1), reply)
    between = time.time()
    store.create("new", "", 0, encode_change(0, "b", []), Receipt("new", "", keep_seconds=60), reply)
    store.sweep(idle_since=between)
    assert (store.head("old"), store.log("old")[1], store.kept_reply("old")) == (None, [], None)
    assert (store.head("new").stamp, store.kept_reply("new")) == ("b", ("", reply))


def test_a_reservation_keeps_other_writers_out_until_it_is_used_or_lapses(store):
    def append(after, version, writer):
        return store.append("c", after, encode_change(version, f"v{version}", []), writer, None, Reply(200, b""))

    store.create("c", "", 0, encode_change(0, "v0", []), None, Reply(201, b""))
    assert store.reserve("c", "slow", 60)
    assert not store.reserve("c", "fast", 60)
    assert not append("v0", 1, "fast")
    assert append("v0", 1, "slow")
    assert not append("v0", 1, "fast")
    assert store.reserve("c", "dead", -1)
    assert append("v1", 2, "fast")
