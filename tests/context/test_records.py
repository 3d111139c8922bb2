"""With DIMSOLVE_RECORD, each context writes a file that `dimsolve run` replays."""

import json

import pytest
import sympy

import dimsolve
from dimsolve_app.cli import main


@pytest.fixture
def records(tmp_path, monkeypatch):
    monkeypatch.setenv("DIMSOLVE_RECORD", str(tmp_path / "records"))

    def finish():
        monkeypatch.delenv("DIMSOLVE_RECORD")
        return sorted((tmp_path / "records").iterdir())

    return finish


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def assert_replays(path, capsys):
    assert main(["run", str(path)]) == 0
    replayed = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    pairs = [(line["result"], again) for line, again in zip(lines(path), replayed, strict=True) if "result" in line]
    assert pairs and all(recorded == again for recorded, again in pairs)


@pytest.mark.parametrize("default_min", [0, 1, None])
def test_a_record_replays_with_the_same_answers(records, capsys, default_min):
    context = dimsolve.Context(default_min)
    context.add_equal(sympy.Symbol("n"), "8*k", label="pad")
    with context.scope():
        context.assume("k == 2")
        with pytest.raises(dimsolve.Conflict):
            context.assume("n == 3")
    with pytest.raises(dimsolve.InvalidInput):
        context.check("n >")
    context.run([{"op": "assume", "fact": "k == 5"}, {"op": "assume", "fact": "k == 6"}], atomic=True)
    with context.batch() as batch:
        batch.bounds("n")
    context.check("n > 16", given=(fact for fact in ["k > 2"]))
    (path,) = records()
    ops = [line["op"] for line in lines(path)]
    assert ops == ["add_equal", "checkpoint", "assume", "assume", "restore", "release", "bounds", "check"]
    assert_replays(path, capsys)


def test_forks_and_joins_have_files_of_their_own(records, capsys):
    first = dimsolve.Context()
    first.assume("n % 4 == 0")
    second = first.fork()
    second.assume("n == 8")
    assert dimsolve.join(first, second).check("n % 2 == 0")
    paths = records()
    assert len(paths) == 3
    for path in paths:
        assert_replays(path, capsys)


def test_an_op_made_by_a_callback_follows_the_fact_that_caused_it(records, capsys):
    context = dimsolve.Context()
    context.on_substitution(lambda found: context.bounds(found.symbol))
    context.assume("n == 8")
    (path,) = records()
    assert [line["op"] for line in lines(path)] == ["assume", "bounds"]
    assert_replays(path, capsys)
