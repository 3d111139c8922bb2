"""The ops on tensors and code: one short method each, with the algorithms left to `tensors`.

The larger algorithms load on first use, since `import dimsolve` is part of every compile.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeAlias, get_args

from dimsolve.analyses.results import Cases, Guards, Language, Values
from dimsolve.arguments import checked_text
from dimsolve.context.dims import DimOps
from dimsolve.context.op import Effort, Expr, Given, op
from dimsolve.context.sympy_assumptions import with_assumptions
from dimsolve.decide.inquiry import Inquiry
from dimsolve.decide.solver import Solver
from dimsolve.errors import Conflict
from dimsolve.expr.syntax import Node
from dimsolve.results import Accepted, Verdict
from dimsolve.tensors import arguments, reporting
from dimsolve.tensors.algebra import Dims
from dimsolve.tensors.arguments import checked_choice, checked_count, checked_list, checked_tensor_name
from dimsolve.tensors.dtypes import checked_dtype
from dimsolve.tensors.results import Binding, Role, Shaped, TensorShape
from dimsolve.tensors.table import TensorTable

Shape: TypeAlias = Sequence[Expr] | str  # a list of dims, or a tensor's name


class TensorOps(DimOps):
    """Named tensors, shape algebra, case splits and run-time checks."""

    def _use(self, solver: Solver) -> None:
        super()._use(solver)
        self._table = TensorTable(solver)

    @op("fact")
    def tensor(
        self,
        name: str,
        shape: Sequence[Expr | None],
        dtype: str | None = None,
        role: Role | None = None,
        *,
        label: str | None = None,
        effort: Effort = None,
    ) -> Accepted:
        """Name a tensor. A null or -1 dim is a fresh symbol. Naming a tensor again equates the shapes."""
        name, dims = checked_tensor_name("name", name), arguments.read_open_shape(self._table, shape)
        role = None if role is None else checked_choice("role", role, get_args(Role))
        return self._announce(self._table.tensor(name, dims, checked_dtype(dtype), role, label, effort))

    @op("fact")
    def alias(self, name: str, of: str, *, label: str | None = None, effort: Effort = None) -> Accepted:
        """State that one tensor is an in-place view of another, so their byte sizes are equal.

        A tensor with no dtype takes the other's.
        """
        names = checked_tensor_name("name", name), checked_tensor_name("of", of)
        return self._announce(self._table.alias(*names, label, effort))

    @op("fact")
    def broadcast_shapes(self, shapes: Sequence[Shape], *, label: str | None = None, effort: Effort = None) -> Shaped:
        """State that shapes broadcast together, as in NumPy, and give the result's shape."""
        operands = checked_list("shapes", shapes, arguments.MAX_OPERANDS)
        read = [self._shape(f"shapes[{i}]", shape) for i, shape in enumerate(operands)]
        with self._solver.atomic():
            result = reporting.shaped(self._solver, *self._table.broadcast_shapes(read, label, effort), effort)
        self._announce(result)
        return result

    @op("fact")
    def reshape(self, shape: Shape, to: Shape, *, label: str | None = None, effort: Effort = None) -> Shaped:
        """State that a reshape is valid, as in NumPy, and give the result's shape.

        One dim of `to` may be -1, and the others are then at least 1.
        """
        source, target = self._shape("shape", shape), arguments.read_target(self._table, to)
        with self._solver.atomic():
            result = reporting.shaped(self._solver, *self._table.reshape(source, target, label, effort), effort)
        self._announce(result)
        return result

    @op("question")
    def shape(self, name: str, *, effort: Effort = None, given: Given = None) -> TensorShape:
        """A tensor's shape, element count and byte size, resolved as of now."""
        tensor = self._table[checked_tensor_name("name", name)]
        return self._ask(lambda: reporting.tensor_shape(self._solver, tensor, effort), with_assumptions(given), effort)

    @op("question")
    def same_shape(
        self, lhs: Shape, rhs: Shape, explain: bool | None = False, *, effort: Effort = None, given: Given = None
    ) -> Verdict:
        """Whether two shapes are equal. Shapes of different ranks never are."""
        return self._check(
            reporting.same_shape(self._shape("lhs", lhs), self._shape("rhs", rhs)),
            explain,
            effort,
            with_assumptions(given, lhs, rhs),
        )

    @op("question")
    def same_numel(
        self, lhs: Shape, rhs: Shape, explain: bool | None = False, *, effort: Effort = None, given: Given = None
    ) -> Verdict:
        """Whether two shapes have the same number of elements."""
        return self._check(
            reporting.same_numel(self._shape("lhs", lhs), self._shape("rhs", rhs)),
            explain,
            effort,
            with_assumptions(given, lhs, rhs),
        )

    @op("question")
    def values(self, expr: Expr, limit: int | None = None, *, effort: Effort = None, given: Given = None) -> Values:
        """The values that an expression can take, ascending: the first `limit` (100, at most 10,000).

        With no least value, they are the ones nearest to 0.
        """
        from dimsolve.analyses.values import values

        node, count = self._expr(expr), checked_count(limit, 100, 10_000)
        return self._ask(
            lambda: values(Inquiry(self._solver, effort), node, count), with_assumptions(given, expr), effort
        )

    @op("question")
    def cases(
        self, exprs: Sequence[Expr], limit: int | None = None, *, effort: Effort = None, given: Given = None
    ) -> Cases:
        """Split on which side of each broadcast stretches: the first `limit` feasible cases (100, at most 4,096)."""
        from dimsolve.analyses.cases import cases

        nodes, count = self._exprs(exprs), checked_count(limit, 100, 4096)
        return self._ask(
            lambda: cases(Inquiry(self._solver, effort), nodes, count), with_assumptions(given, exprs), effort
        )

    @op("question")
    def bind(
        self,
        shapes: Mapping[str, Sequence[int]] | None = None,
        sizes: Mapping[str, int] | None = None,
        exprs: Sequence[Expr] | None = None,
        *,
        effort: Effort = None,
        given: Given = None,
    ) -> Binding:
        """Solve for symbols from real shapes and sizes, or name the facts that they break. Nothing is stored."""
        from dimsolve.tensors import binding

        observed = binding.read_observations(self._table, shapes, sizes)
        nodes = [] if exprs is None else self._exprs(exprs)
        try:
            return self._ask(
                lambda: binding.bind(self._table, observed, nodes, effort), with_assumptions(given, exprs), effort
            )
        except Conflict as conflict:
            return binding.refusal(conflict)

    @op("question")
    def guards(
        self, language: Language, name: str | None = None, *, effort: Effort = None, given: Given = None
    ) -> Guards:
        """Code for a function that finds the symbols from the input tensors' shapes and checks the facts.

        It is called `name`, or else `check_shapes`.
        """
        from dimsolve.analyses.guards import emit_guards

        chosen: Language = checked_choice("language", language, get_args(Language))
        function = "check_shapes" if name is None else checked_text("name", name)
        return self._ask(
            lambda: emit_guards(self._table, Inquiry(self._solver, effort), chosen, function),
            with_assumptions(given),
            effort,
        )

    def _shape(self, field: str, shape: Shape) -> Dims:
        return arguments.read_shape(self._table, field, shape)

    def _exprs(self, exprs: Sequence[Expr]) -> list[Node]:
        return [self._expr(expr) for expr in checked_list("exprs", exprs)]
