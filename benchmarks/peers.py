"""TVM's Analyzer and PyTorch's ShapeEnv behind dimsolve's method names, called as a compiler would call them."""

import contextlib
import functools
import operator

_OPERATORS = {
    "+": operator.add,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_INT64_MAX = 2**63 - 1


class Peer:
    """Takes syntax trees, so that parsing is not part of a peer's time. Subclasses fill in `functions`."""

    def __init__(self, functions):
        self.functions = _OPERATORS | functions
        self.symbols = {}

    def build(self, node):
        if node.op == "name":
            if node.value not in self.symbols:
                self.declare(node.value, 0, None)
            return self.symbols[node.value]
        if not node.args:
            return self.constant(node.value)
        args = [self.build(arg) for arg in node.args]
        if node.op == "neg":
            return args[0] * -1
        if node.op == "**":
            return functools.reduce(operator.mul, args * node.value)
        function = self.functions[node.op]
        return function(*args) if node.op in ("not", "select") else functools.reduce(function, args)


class Tvm(Peer):
    title, module = "TVM", "tvm"

    def __init__(self):
        import tvm

        self.ir, self.sym = tvm.tirx, tvm.sym
        ir = self.ir
        logic = {"==": ir.EQ, "!=": ir.NE, "and": ir.And, "or": ir.Or, "not": ir.Not}
        super().__init__(logic | {"min": ir.min, "max": ir.max, "select": ir.Select})
        self.analyzer = self.sym.Analyzer()
        extension = self.sym.Extension
        self.analyzer.enabled_extensions = extension.TransitivelyProveInequalities | extension.ComparisonOfProductAndSum
        self.scopes = [contextlib.ExitStack()]

    def constant(self, value):
        return self.ir.IntImm("bool" if isinstance(value, bool) else "int64", int(value))

    def declare(self, name, low, high):
        self.symbols[name] = self.ir.Var(name, "int64")
        ends = self.sym.ConstIntBound
        bound = ends(ends.NEG_INF if low is None else low, ends.POS_INF if high is None else min(high, _INT64_MAX))
        self.analyzer.update(self.symbols[name], bound)

    def assume(self, fact):
        self.scopes[-1].enter_context(self.analyzer.constraint_scope(self.build(fact)))

    def check(self, claim):
        built = self.build(claim)
        if self.analyzer.can_prove(built):
            return "always"
        return "never" if self.analyzer.can_prove(self.ir.Not(built)) else "unknown"

    def resolve(self, expr):
        self.analyzer.simplify(self.build(expr))

    def bounds(self, expr):
        self.analyzer.const_int_bound(self.build(expr))

    def checkpoint(self):
        self.scopes.append(contextlib.ExitStack())

    def restore(self):
        self.scopes[-1].close()

    def close(self):
        for scope in reversed(self.scopes):
            scope.close()


class Torch(Peer):
    """A ShapeEnv cannot take a fact back, so facts stated inside a checkpoint are left out, which only helps it."""

    title, module = "PyTorch", "torch"

    def __init__(self):
        import torch
        from torch.fx.experimental import symbolic_shapes

        self.torch, self.shapes = torch, symbolic_shapes
        logic = {"==": operator.eq, "!=": operator.ne, "and": operator.and_, "or": operator.or_, "not": torch.sym_not}
        super().__init__(logic | {"min": torch.sym_min, "max": torch.sym_max, "select": torch.sym_ite})
        self.env = symbolic_shapes.ShapeEnv()
        self.in_scope = False

    def constant(self, value):
        return value

    def declare(self, name, low, high):
        self.symbols[name] = self.env.create_unbacked_symint()
        self.shapes.constrain_range(self.symbols[name], min=low, max=high)

    def assume(self, fact):
        if not self.in_scope:
            self.torch._check(self.build(fact))

    def check(self, claim):
        built = self.build(claim)
        if self.shapes.statically_known_true(built):
            return "always"
        return "never" if self.shapes.statically_known_false(built) else "unknown"

    def resolve(self, expr):
        if not isinstance(built := self.build(expr), int):
            self.env.simplify(built.node.expr)

    def bounds(self, expr):
        if not isinstance(built := self.build(expr), int):
            self.env.bound_sympy(built.node.expr)

    def checkpoint(self):
        self.in_scope = True

    def restore(self):
        self.in_scope = False

    def close(self):
        pass


PEERS = (Tvm, Torch)
