"""The default range is never silent: facts warn of it, and reasons name it."""

import warnings

import pytest

from dimsolve import Conflict, Context, DefaultRangeWarning
from dimsolve_app.cli import main


@pytest.mark.parametrize(
    "fact",
    ["-1 <= k <= 1", "k > -2", "-k <= 3", "2*k + 5 >= 0", "abs(k) < 2", "k == -1 or k == 4", "not k < -3",
     "not (k < -1 or k > 1)", "k < 0 or k > 5", "n > 1 and -4 < k"],
)  # fmt: skip
def test_a_limit_below_the_default_warns_and_keeps_its_meaning(fact):
    context = Context()
    with pytest.warns(DefaultRangeWarning, match="declare k") as caught:
        accepted = context.assume(fact)
    assert list(accepted.warnings) == accepted.to_dict()["warnings"] == [str(each.message) for each in caught]
    assert caught[0].filename == __file__
    assert context.check("k >= 0")


@pytest.mark.parametrize(
    "fact", ["k >= 0", "k > -1", "2*k + 1 >= 0", "k <= 5", "k != -1", "k - n >= -3", "abs(k) >= 1"]
)
def test_other_facts_are_quiet(fact):
    with warnings.catch_warnings(action="error"):
        assert "warnings" not in Context().assume(fact).to_dict()


def test_only_a_symbol_with_nothing_but_the_default_warns():
    context = Context()
    context.declare("signed", None)
    context.add_range("large", min=4)
    with warnings.catch_warnings(action="error"):
        context.assume("signed >= -1 and large >= -1")
        Context(default_min=None).assume("k >= -1")
    with pytest.warns(DefaultRangeWarning):
        assert Context(default_min=1).add_range("n", 0, 8).warnings


def test_given_warns_each_time_and_leaves_the_plain_answer_alone():
    context = Context()
    for _ in range(2):
        with pytest.warns(DefaultRangeWarning):
            assert context.check("k >= 0", given=["k >= -1"]).warnings
    with pytest.warns(DefaultRangeWarning):
        assert context.bounds("k", given=["k >= -1"]).warnings
    assert not context.check("k >= 0").warnings


def test_a_proof_names_the_default_ranges_that_it_needs_and_no_other():
    context = Context()
    context.assume("total == past + seq")
    answer = context.check("total >= seq", explain=True)
    assert ([reason.fact for reason in answer.because], answer.defaults) == (["total == past + seq"], ("past >= 0",))
    assert "defaults" not in context.check("total - past == seq", explain=True).to_dict()
    assert Context(default_min=1).check("n == 0", explain=True).defaults == ("n >= 1",)


def test_a_declared_range_is_a_reason_and_not_a_default():
    context = Context()
    context.declare("n", 2, label="input")
    answer = context.check("n >= 0", explain=True)
    assert ([reason.label for reason in answer.because], answer.defaults) == (["input"], ())


def test_a_conflict_names_the_default_range():
    context = Context()
    context.assume("a == b + 1")
    with pytest.raises(Conflict, match="'a == b \\+ 1' and the default range 'b >= 0'") as refused:
        context.assume("a == 0")
    assert refused.value.to_dict()["defaults"] == ["b >= 0"]


def test_the_command_prints_both(capsys):
    assert main(["check", "k >= 0", "--given", "-1 <= k <= 1"]) == 0
    printed = capsys.readouterr()
    assert printed.out == "always\n  because k >= 0 (the default range)\n"
    assert printed.err.count("warning") == 1
    assert main(["check", "k >= 0", "--given", "-1 <= k <= 1", "--declare", "k"]) == 1
    assert capsys.readouterr().err == ""


def test_a_long_conflict_lists_every_fact_and_keeps_its_sentence_short():
    context = Context()
    for index in range(60):
        context.assume(f"x{index} < x{index + 1}")
    with pytest.raises(Conflict, match=r"and 21 more\.$") as refused:
        context.assume("x60 < x0")
    assert len(refused.value.conflict) == 60
