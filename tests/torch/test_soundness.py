"""Each way in which a guard could be proved from itself, or from something that nothing checks."""

import itertools
import math
import random

import pytest
import sympy
import torch
from torch._dynamo.source import LocalSource
from torch._dynamo.utils import counters
from torch.export import Dim
from torch.fx.experimental.symbolic_shapes import (
    DimDynamic,
    GuardOnDataDependentSymNode,
    ShapeEnv,
    guard_or_false,
    guard_size_oblivious,
    statically_known_true,
)
from torch.utils._sympy.functions import FloorDiv
from torch.utils._sympy.value_ranges import ValueRanges

from dimsolve.integrations.torch import assist
from tests.torch.support import (
    EXAMPLE,
    LARGEST,
    REFUSED,
    assert_matches,
    branch_on,
    emitted_check,
    export,
    positive_rows,
    rows,
    sizes_like,
)

both_tracers = pytest.mark.parametrize("strict", [False, True])


def rounds_up(n):
    """True of every integer, and PyTorch cannot show it."""
    return (n + 7) // 8 * 8 >= n


class TestRecordedGuards:
    @both_tracers
    @pytest.mark.parametrize(
        "condition", [lambda n: n % 8 == 2, lambda n: n // 2 * 2 == n, lambda n: n % 5 != 0, lambda n: n != 77]
    )
    def test_a_guard_does_not_validate_itself(self, condition, strict):
        with assist(), pytest.raises(REFUSED):
            export(branch_on(condition), strict=strict)

    def test_guards_that_imply_each_other_leave_one_standing(self):
        with assist():
            env, n = sizes_like(42)
            assert n % 2 == 0
            assert n // 2 * 2 == n
            assert (n + 1) % 2 == 1
            check = emitted_check(env, n)
        assert len(env.guards) == 1
        assert [check(size) for size in (10, 11)] == [True, False]

    def test_a_compiled_branch_is_compiled_again_when_it_goes_the_other_way(self):
        function = branch_on(lambda n: n % 6 == 0 and n % 3 == 0)
        with assist():
            assert_matches(torch.compile(function, dynamic=True, backend="eager"), function, [42, 12, 9, 10])

    def test_simplify_does_not_use_a_guard_on_its_own_max(self):
        with assist():
            env, n = sizes_like(42)
            assert torch.sym_max(n % 8, 1) == n % 8
            env.simplify.cache_clear()  # as any new replacement or runtime assert does
            check = emitted_check(env, n)
        assert [check(size) for size in (15, 16)] == [True, False]

    def test_divisibility_does_not_validate_its_own_guard(self):
        with assist():
            env, n = sizes_like(40)
            assert n % 8 == 0
            assert n // 8 * 8 == n
            check = emitted_check(env, n)
        assert [check(size) for size in (16, 17)] == [True, False]

    def test_the_callers_own_axioms_and_ranges_are_left_to_pytorch(self):
        with assist() as report:
            env, n = sizes_like(42)
            claim, size = rounds_up(n).node.expr, n.node.expr
            assert env._maybe_evaluate_static(claim, axioms=(size > 5,)) is None
            assert env._maybe_evaluate_static(claim, var_to_range=((size, ValueRanges(0, 900)),)) is None
            assert report.asked == 0
            assert env._maybe_evaluate_static(claim) is sympy.true


class TestRefinedRanges:
    @both_tracers
    def test_a_range_narrowed_by_a_guard_does_not_export(self, strict):
        with assist(), pytest.raises(REFUSED):
            export(branch_on(lambda n: (n + 7) // 8 <= 10), strict=strict)

    def test_a_guard_is_validated_against_the_range_it_started_from(self):
        with assist():
            env, n = sizes_like(42)
            assert n * (n - n // 2) < 3000
            assert n < 60  # from which the first guard follows
            assert len(env.get_nontrivial_guards()) == 1

    def test_a_limit_proves_later_guards_and_is_itself_checked(self):
        with assist():
            env, n = sizes_like(42)
            assert n > 32
            assert (n + 7) // 8 * 8 < n + n // 4
            check = emitted_check(env, n)
        assert len(env.guards) == 1
        assert [check(size) for size in (33, 9)] == [True, False]

    def test_a_range_that_was_narrowed_without_a_guard_is_not_a_premise(self):
        with assist():
            env, n = sizes_like(42)
            env._constrain_range(n.node.expr, 33, LARGEST)
            assert not statically_known_true((n + 7) // 8 * 8 < n + n // 4)

    def test_a_guard_on_a_derived_dim_is_still_checked(self):
        """PyTorch exports this by itself too, and leaves the guard to run time."""
        function = branch_on(lambda n: n - n // 3 < 100 and n - n // 3 < 120)
        with assist():
            program = export(function, 2 * Dim("k", min=2, max=100)).module()
        assert_matches(program, function, [4, 148])
        with pytest.raises(AssertionError, match="Guard failed"):
            program(rows(150))


class TestReplacements:
    def test_specialising_a_dim_does_not_export(self):
        with assist(), pytest.raises(REFUSED):
            export(branch_on(lambda n: n == EXAMPLE and n % 7 == 0))

    def test_unifying_two_dims_does_not_export(self):
        with assist(), pytest.raises(REFUSED):
            export(lambda x, y: x + y + torch.cat([x[::2], y[1::2]]), Dim("n", min=4), Dim("m", min=4))

    def test_an_equality_that_the_user_declared_is_used(self):
        n = Dim("n", min=4, max=LARGEST)
        with assist():
            program = export(lambda x, y: torch.cat([x[::2], y[1::2]]) + x, n, n).module()
        assert program(rows(7), rows(7)).shape == (7, 4)
        with pytest.raises(AssertionError, match="Guard failed"):
            program(rows(7), rows(8))

    def test_a_replacement_is_checked_when_later_proofs_use_it(self):
        with assist():
            env, n, m = sizes_like(42, 21)
            assert n == 2 * m
            assert (n + 2) // 4 + n // 4 == m
            check = emitted_check(env, n, m)
        assert len(env.guards) == 1
        assert [check(10, 5), check(10, 6)] == [True, False]

    def test_a_temporary_specialisation_ends_with_its_block(self):
        with assist():
            env, n = sizes_like(48)
            with env.patch_source_specialization(env.var_to_sources[n.node.expr][0], lambda size: size % 16 == 0):
                statically_known_true(n % 4 == 0)
            assert not statically_known_true(n % 4 == 0)


def halves_of_checked_rows(x):
    kept = x[x[:, 0] > 0]
    torch._check(kept.shape[0] % 4 == 0)
    return kept + 1 if kept.shape[0] % 2 == 0 else kept - 1


class TestRuntimeAsserts:
    @both_tracers
    def test_an_assert_proves_a_branch_and_still_runs(self, strict):
        with assist():
            program = export(halves_of_checked_rows, strict=strict)
            programs = program, program.run_decompositions()
        for program in programs:
            torch.testing.assert_close(program.module()(positive_rows(8)), halves_of_checked_rows(positive_rows(8)))
            with pytest.raises(RuntimeError, match="Runtime assertion failed"):
                program.module()(positive_rows(7))

    @torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True)
    def test_it_still_runs_in_inductors_code(self):
        compiled = torch.compile(halves_of_checked_rows, dynamic=True, fullgraph=True)
        with assist():
            torch.testing.assert_close(compiled(positive_rows(8)), halves_of_checked_rows(positive_rows(8)))
            with pytest.raises(RuntimeError, match="u0"):
                compiled(positive_rows(7))

    def test_a_guard_deferred_to_run_time_still_runs(self):
        function = branch_on(lambda n: n % 6 == 0 and n % 3 == 0)
        with assist():
            program = export(function, prefer_deferred_runtime_asserts_over_guards=True).module()
        assert_matches(program, function, [6, 12])
        with pytest.raises(RuntimeError, match="Runtime assertion failed"):
            program(rows(10))

    def test_an_assert_on_a_further_symbol_is_not_a_premise(self):
        """It runs only where that symbol is bound, which may be in one branch of a `torch.cond`."""
        with assist():
            env, n = sizes_like(42)
            u = env.create_unbacked_symint()
            torch._check(2 * u == n)
            assert not statically_known_true(n % 2 == 0)

    def test_an_assert_in_one_branch_does_not_decide_the_other(self):
        def function(x):
            kept = x[x[:, 0] > 0]

            def checking(kept):
                torch._check(kept.shape[0] % 4 == 0)
                return kept.sum()

            return torch.cond(
                x.sum() > 1e9, checking, lambda kept: kept.sum() * (2 if kept.shape[0] % 2 else 1), [kept]
            )

        with assist():
            program = export(function).module()
        with pytest.raises(RuntimeError, match="Runtime assertion failed"):  # PyTorch hoists it out of the branch
            program(positive_rows(7))

    def test_a_range_that_came_from_the_assumed_minimum_is_asserted(self):
        def function(x):
            kept = x[x[:, 0] > 0]
            torch._check(kept.shape[0] >= x.shape[0])  # from which PyTorch concludes that it is at least 2
            return branch_on(lambda u: (u + 1) // 2 < u)(kept)

        with assist():
            program = export(function).module()
        with pytest.raises(RuntimeError, match="Runtime assertion failed"):
            program(positive_rows(1, n=1))


def counts(x):
    return [(x[:, column] > 0).sum().item() for column in range(3)]


def with_counts(*counts):
    return (torch.arange(EXAMPLE)[:, None] < torch.tensor([*counts, 0])).float()


def ordered_counts(x):
    a, b, c = counts(x)
    torch._check(a <= b)
    torch._check(b <= c)
    return x + 1 if a <= c else x - 1


class TestChains:
    @pytest.mark.parametrize("route", ["export", "strict", "compile"])
    def test_each_link_is_still_checked(self, route):
        with assist(), torch._dynamo.config.patch(capture_scalar_outputs=True):
            if route == "compile":
                compiled = torch.compile(ordered_counts, fullgraph=True, backend="aot_eager")
            else:
                compiled = export(ordered_counts, strict=route == "strict").run_decompositions().module()
            torch.testing.assert_close(compiled(with_counts(1, 2, 3)), with_counts(1, 2, 3) + 1)
            for broken in (3, 1, 2), (2, 3, 1):
                with pytest.raises(RuntimeError):
                    compiled(with_counts(*broken))

    def test_a_link_in_a_branch_that_may_not_run_is_not_a_premise(self):
        def function(x):
            a, _, c = counts(x)

            def linking(x):
                b = (x[:, 1] > 0).sum().item()
                torch._check(a <= b)
                torch._check(b <= c)
                return x + b

            y = torch.cond(x.sum() > 1e9, linking, torch.clone, [x])
            return y + 1 if a <= c else y - 1

        with assist(), pytest.raises(REFUSED, match="u0 <= u2"):
            export(function, strict=True)

    def test_an_export_chains_through_the_sizes_of_its_inputs(self):
        def function(x, y):
            torch._check(y.shape[0] % 4 == 0)
            torch._check(x.shape[0] % y.shape[0] == 0)
            return x + statically_known_true(x.shape[0] % 2 == 0)

        with assist():
            program = export(function, Dim.DYNAMIC, Dim.DYNAMIC, inputs=[rows(24), rows(8)]).module()
        torch.testing.assert_close(program(rows(12), rows(4)), rows(12) + 1)
        with pytest.raises(AssertionError, match="Guard failed"):
            program(rows(9), rows(3))


class TestUncheckedGuards:
    def test_a_suppressed_guard_is_not_a_premise(self):
        with assist():
            env, n = sizes_like(48)
            with env.suppress_guards():
                assert n % 16 == 0
                assert n % 4 == 0
            assert n % 4 == 0
            check = emitted_check(env, n)
        assert [check(size) for size in (20, 21)] == [True, False]

    def test_an_assert_that_came_too_late_to_be_written_is_not_a_premise(self):
        with assist():
            env = ShapeEnv()
            u = env.create_unbacked_symint()
            torch._check(u % 6 == 0)
            env.freeze_runtime_asserts()
            torch._check(u % 4 == 0)
            torch._check(u >= 33)
            assert statically_known_true(u % 3 == 0)
            assert not statically_known_true(u % 12 == 0)
            assert not statically_known_true((u + 7) // 8 * 8 < u + u // 4)

    def test_an_assert_that_passes_through_a_float_is_not_a_premise(self):
        """PyTorch leaves it out of the graph."""
        with assist():
            u = ShapeEnv().create_unbacked_symint()
            for fact in u >= 0, u <= 99, math.ceil(u / 4) * 4 == u:
                torch._check(fact)
            assert not statically_known_true(u % 2 == 0)

    def test_a_guard_that_a_frozen_env_ignored_is_not_a_premise(self):
        with assist():
            env, n = sizes_like(48)
            env.freeze()
            assert n % 16 == 0
            assert n > 32
            assert not statically_known_true(n % 4 == 0)
            assert not statically_known_true((n + 7) // 8 * 8 < n + n // 4)
            assert statically_known_true(rounds_up(n))

    def test_size_oblivious_reasoning_is_not_extended(self):
        with assist():
            env, _ = sizes_like(42)
            u = env.create_unbacked_symint()
            env._constrain_range_for_size(u.node.expr)
            assert guard_size_oblivious(u != 1)
            with pytest.raises(GuardOnDataDependentSymNode):
                guard_size_oblivious((u + 1) // 2 < u)  # true only from 2 up
            assert not statically_known_true(u != 1)

    def test_a_size_oblivious_guard_is_not_a_premise(self):
        """PyTorch validates it under the same pretence, and so may drop it."""
        with assist():
            _, n = sizes_like(48)
            assert guard_size_oblivious(n % 16 == 0)
            assert not statically_known_true(n % 4 == 0)

    def test_a_default_taken_for_data_is_not_a_premise(self):
        with assist():
            env, _ = sizes_like(42)
            u = env.create_unbacked_symint()
            assert not guard_or_false(u % 2 == 1)
            with pytest.raises(GuardOnDataDependentSymNode):
                bool(u // 2 * 2 == u)


class TestZeroAndOne:
    """PyTorch traces as if sizes were at least 2, and then runs an exported program at 0 and 1."""

    from_two_up = staticmethod(branch_on(lambda n: (n + 1) // 2 < n))

    @both_tracers
    @pytest.mark.parametrize("smallest", [0, 1])
    def test_export_proves_over_the_range_that_the_user_gave(self, smallest, strict):
        with assist() as report, pytest.raises(REFUSED):
            export(self.from_two_up, Dim("n", min=smallest, max=LARGEST), strict=strict)
        assert report.failures[0].sizes == {"n": 1}

    @both_tracers
    def test_a_dim_from_two_up_exports(self, strict):
        with assist():
            program = export(self.from_two_up, Dim("n", min=2, max=LARGEST), strict=strict)
        assert_matches(program.module(), self.from_two_up, [2, 3, LARGEST])

    @both_tracers
    @pytest.mark.parametrize(("smallest", "condition"), [(1, lambda n: n // 2 < n), (2, lambda n: (n + 1) // 2 < n)])
    def test_a_min_that_pytorch_does_not_check_is_checked_where_a_proof_needs_it(self, smallest, condition, strict):
        with assist():
            program = export(branch_on(condition), Dim("n", min=smallest), strict=strict)
        for module in program.module(), program.run_decompositions().module(check_guards=False):
            assert_matches(module, branch_on(condition), [smallest])
            with pytest.raises((AssertionError, RuntimeError), match=r"Guard failed|Runtime assertion failed"):
                module(rows(smallest - 1))

    @both_tracers
    @pytest.mark.parametrize("smallest", [1, 2])
    def test_a_proof_does_not_let_in_a_size_below_the_min_that_pytorch_gets_wrong(self, smallest, strict):
        function = branch_on(lambda n: rounds_up(n) and n >= smallest)
        with assist():
            program = export(function, Dim("n", min=smallest), strict=strict)
        for module in program.module(), program.run_decompositions().module():
            assert_matches(module, function, [smallest])
            with pytest.raises(AssertionError, match="Guard failed"):
                module(rows(smallest - 1))

    def test_the_min_of_a_dim_that_is_in_no_proof_stays_unchecked(self):
        with assist():
            program = export(lambda x, y: branch_on(rounds_up)(x) + y.sum(), Dim("n"), Dim("m", min=2))
        torch.testing.assert_close(program.module()(rows(0), rows(1)), rows(0))

    @torch.fx.experimental._config.patch(backed_size_oblivious=True)
    def test_a_min_of_one_is_unchecked_too_when_pytorch_does_not_assume_two(self):
        with assist():
            program = export(branch_on(lambda n: n // 2 < n), Dim("n", min=1))
        with pytest.raises(AssertionError, match="Guard failed"):
            program.module()(rows(0))

    def test_an_integer_argument_may_be_negative(self):
        with assist():
            env = ShapeEnv()
            k = env.create_symintnode(env.create_symbol(42, LocalSource("k"), DimDynamic.DYNAMIC), hint=42)
            assert not statically_known_true((k + 1) // 2 <= k)

    @both_tracers
    def test_an_automatic_dim_keeps_the_guard(self, strict):
        with assist():
            program = export(self.from_two_up, Dim.AUTO, strict=strict).module()
        with pytest.raises(AssertionError, match="Guard failed"):
            program(rows(1))

    def test_compile_may_assume_two_because_it_checks_it(self):
        with assist() as report:
            compiled = torch.compile(self.from_two_up, dynamic=True, backend="eager")
            assert_matches(compiled, self.from_two_up, [EXAMPLE, 2, 1, 0])
        assert report.proved

    def test_a_range_narrowed_by_that_pretence_is_not_a_premise(self):
        def function(x, y):
            assert y.shape[0] > x.shape[0]  # so y has at least 3 rows, thinks PyTorch
            return branch_on(lambda m: (m + 2) // 2 < m)(y)

        n = Dim("n", min=1, max=LARGEST)
        with assist() as report, pytest.raises(REFUSED):
            export(function, n, n + 1, inputs=[rows(41), rows(42)])
        assert report.failures[0].sizes == {"n": 1}

    def test_a_symbol_from_before_the_block_may_be_zero(self):
        _, n = sizes_like(42)
        with assist():
            assert not statically_known_true((n + 1) // 2 < n)

    def test_squeeze_keeps_its_guard_on_size_one(self):
        def function(x):
            squeezed = x[::2].squeeze(0)
            return squeezed * squeezed.dim()

        with assist() as report, pytest.raises(REFUSED):
            export(function, Dim("n", min=2, max=LARGEST))
        assert report.failures[0].sizes == {"n": 2}

    def test_a_size_that_stretches_keeps_its_guard(self):
        def function(x):
            return x[:: EXAMPLE + 1] + x  # one row, until there are more than 43

        with assist(), pytest.raises(REFUSED):
            export(function, Dim("n", min=2, max=LARGEST))

    @pytest.mark.parametrize("flatten", [torch.Tensor.contiguous, torch.Tensor.flatten])
    def test_a_copy_that_is_a_view_at_size_one_keeps_its_guard(self, flatten):
        def function(x):
            x = x.clone()
            flatten(x[::2]).add_(1)  # reaches x only when the slice has one row
            return x

        with assist():
            assert_matches(torch.compile(function, dynamic=True, backend="aot_eager"), function, [EXAMPLE, 2, 3])

    def test_a_tensor_that_is_contiguous_only_in_the_example_keeps_its_guard(self):
        def function(x):
            return x.t().contiguous()[:, : x.shape[0] // 2 * 2].view(-1)

        with assist(), pytest.raises(REFUSED):
            export(function, Dim("n", min=8, max=LARGEST))


class TestCaches:
    def test_a_proof_does_not_reach_another_env_with_the_same_symbols(self):
        with assist():
            (_, n), (_, twin) = sizes_like(48), sizes_like(48)
            assert n.node.expr == twin.node.expr
            assert n % 16 == 0
            assert statically_known_true(n % 4 == 0)
            assert not statically_known_true(twin % 4 == 0)

    def test_a_proof_does_not_reach_an_export_with_a_wider_range(self):
        function = branch_on(lambda n: (n + 7) // 8 * 8 < n + n // 4)
        with assist():
            export(function, Dim("n", min=33, max=LARGEST))
            with pytest.raises(REFUSED):
                export(function, Dim("n", min=9, max=LARGEST))

    def test_a_proof_from_guards_does_not_reach_their_validation(self):
        with assist():
            env, n = sizes_like(42)
            assert n % 6 == 0
            assert statically_known_true(n % 3 == 0)
            assert env._maybe_evaluate_static((n % 3 == 0).node.expr, axioms=()) is None

    def test_no_answer_crosses_the_edges_of_the_block(self):
        env, _ = sizes_like(42)
        u = env.create_unbacked_symint()
        assert not guard_or_false(rounds_up(u))
        with assist():
            assert guard_or_false(rounds_up(u))
            assert rounds_up(u)
        assert not guard_or_false(rounds_up(u))
        assert not statically_known_true(rounds_up(u))
        with pytest.raises(GuardOnDataDependentSymNode):
            bool(rounds_up(u))

    def test_an_operators_general_path_is_not_remembered_for_other_callers(self):
        with assist():
            env, n = sizes_like(42)
            torch._subclasses.fake_impls.infer_size([n // 2], [1])
            assert not env.guards
            assert not guard_or_false(n // 2 == 1)
            assert len(env.guards) == 1

    def test_the_guards_kept_for_a_cached_graph_suffice_for_its_inputs(self):
        with assist():
            env, n, m = sizes_like(42, 14)
            assert n % (3 * m) == 0
            assert n % 3 == 0  # follows from the first, which a graph without m does not keep
            check = emitted_check(env, n, guards=env.get_pruned_guards([n]))
        assert [check(size) for size in (9, 10)] == [True, False]

    def test_code_on_disk_is_right_for_a_later_unassisted_compile(self):
        def function(x):
            torch._check(x.shape[0] > 1)
            return torch.cat([x[::2], x[1::2]]) + x

        with assist():
            torch.compile(function, dynamic=True)(rows(EXAMPLE))
        torch.compiler.reset()
        counters.clear()
        assert_matches(torch.compile(function, dynamic=True), function, [EXAMPLE, 2, 3, 5, 17])
        assert counters["inductor"]["fxgraph_cache_hit"]


class TestWhatDoesNotTranslate:
    def test_floats_of_sizes_with_no_limit_are_left_to_pytorch(self):
        with assist() as report:
            env, n = sizes_like(42)
            assert n / 8 * 8 == n  # not so past 2**53
            assert math.ceil(n / 8) * 8 >= n
        assert report.asked == 0
        assert len(env.guards) == 2

    def test_a_proof_that_needs_a_nonzero_divisor_is_not_a_proof(self):
        with assist():
            env, n = sizes_like(42)
            u = env.create_unbacked_symint()
            torch._check(u >= 0)
            claim = sympy.Le(FloorDiv(n.node.expr, u.node.expr) * u.node.expr, n.node.expr)
            assert env._maybe_evaluate_static(claim) is None
            torch._check(u >= 1)
            assert env._maybe_evaluate_static(claim) is sympy.true

    def test_jagged_tensors_compile_as_before(self):
        jagged = torch.nested.nested_tensor([rows(2), rows(5)], layout=torch.jagged)
        with assist():
            result = torch.compile(lambda x: x.sin() + x, dynamic=True, backend="aot_eager")(jagged)
        torch.testing.assert_close(result.values(), (jagged.sin() + jagged).values())


def random_term(draw, depth):
    """A function of two sizes, for SymInts and plain integers alike."""
    if depth == 0:
        return draw.choice([lambda n, m: n, lambda n, m: n, lambda n, m: m])
    a, b, k = random_term(draw, depth - 1), random_term(draw, draw.randrange(depth)), draw.choice([2, 3, 4, 8])
    return draw.choice(
        [
            lambda *s: a(*s) // k,
            lambda *s: a(*s) % k,
            lambda *s: -a(*s) % k,
            lambda *s: (a(*s) + k - 1) // k * k,
            lambda *s: a(*s) + b(*s),
            lambda *s: a(*s) - b(*s),
            lambda *s: torch.sym_max(a(*s), k // 3),
            lambda *s: torch.sym_min(a(*s), b(*s)),
        ]
    )


def random_condition(draw):
    a, b, k = random_term(draw, draw.randint(1, 2)), random_term(draw, draw.randint(0, 2)), draw.randrange(4)
    return draw.choice([lambda *s: a(*s) == b(*s), lambda *s: a(*s) <= b(*s) + k, lambda *s: a(*s) == k])


def test_wherever_the_emitted_check_passes_every_answer_was_right():
    proved = 0
    for seed in range(60):
        draw = random.Random(seed)
        conditions = [random_condition(draw) for _ in range(5)]
        with assist() as report:
            env, *sizes = sizes_like(draw.randint(2, 24), draw.randint(2, 24))
            answers = [bool(condition(*sizes)) for condition in conditions]
            check = emitted_check(env, *sizes)
        proved += report.proved
        for values in itertools.product(range(25), repeat=2):
            if check(*values):
                assert [condition(*values) for condition in conditions] == answers, (seed, values)
    assert proved >= 20
