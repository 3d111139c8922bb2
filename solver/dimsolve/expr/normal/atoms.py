"""The interned pieces of the normal form: atoms, and the forms that comparisons are about.

Every atom has a value everywhere, so that reasoning never depends on a guard: a division by
zero is 0, and a broadcast is its greatest operand other than 1. Whether the caller's expression
is defined is a separate claim (see `definedness`).
"""

from __future__ import annotations

import enum
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from dimsolve.expr.normal import poly as P
from dimsolve.expr.normal.poly import Monomial, Poly

if TYPE_CHECKING:
    from dimsolve.expr.normal.formula import Condition

FormKey = tuple[tuple[Monomial, int], ...]
_NO_SYMBOLS: frozenset[int] = frozenset()
_FEW_FACTORS = 6


class Kind(enum.IntEnum):
    SYMBOL = enum.auto()
    FLOOR = enum.auto()  # args[0] // args[1]
    TRUNC = enum.auto()  # truncdiv(args[0], args[1]), while a sign is unknown
    MAX = enum.auto()  # min(a, b) is -max(-a, -b)
    BROADCAST = enum.auto()
    SELECT = enum.auto()
    GROUP = enum.auto()  # a sum kept whole, because its product would expand hugely
    MOD = enum.auto()  # only for printing, like TRUNCMOD: the normal form has a - b*(a // b)
    TRUNCMOD = enum.auto()


SYMBOL, FLOOR, TRUNC, MAX, BROADCAST, SELECT, GROUP, MOD, TRUNCMOD = Kind


class Atom:
    """A factor that is not itself a polynomial. Atoms inside it always have smaller ids.

    A symbol with a `modulus` above 1 is the solver's own: once `n % 8 == 3` is known, `n` becomes
    `8*k + 3`, and `k` is the symbol with the name `n` and the modulus 8. `owner` is the id of `n`.
    """

    __slots__ = ("args", "condition", "id", "kind", "modulus", "name", "owner", "remainder", "size", "symbols")

    def __init__(self, id: int, kind: Kind, args: tuple[Poly, ...] = (), condition: Condition | None = None) -> None:
        self.id = self.owner = id
        self.kind = kind
        self.args = args
        self.condition = condition
        self.name = ""
        self.modulus = 1
        self.remainder = 0
        self.size = 1
        self.symbols: frozenset[int] = frozenset((id,))

    @property
    def inside(self) -> tuple[Poly, ...]:
        """The operands, and what a `select` compares."""
        return (*self.args, *[part.form.poly for part in self.condition.literals()]) if self.condition else self.args

    @property
    def partial(self) -> bool:
        """Whether the expression that it stands for can be undefined."""
        return self.kind is BROADCAST or (self.kind in (FLOOR, TRUNC) and P.value_of(self.args[1]) is None)


class Form:
    """A polynomial with no constant term, coprime coefficients and a positive leading one.

    `atom` is set when it is a single atom. `plain` says that it is linear in symbols alone.
    `anchor` is its youngest symbol, under which facts about it are filed. Forms are ordered by `key`,
    never by when they were made: an unused one is collected, at a time that varies.
    """

    __slots__ = ("__weakref__", "anchor", "atom", "key", "plain", "poly", "symbols")

    def __init__(self, key: FormKey, poly: Poly, terms: AtomTable) -> None:
        self.key = key
        self.poly = poly
        self.symbols = terms.symbols_of(poly)
        self.anchor = terms.youngest(self.symbols)
        linear = P.is_linear(poly)
        self.plain = linear and all(monomial[0] in self.symbols for monomial in poly)
        self.atom = next(iter(poly))[0] if linear and len(poly) == 1 else None


class AtomTable:
    """One context's table of atoms and forms. It holds no knowledge, so it is never undone."""

    def __init__(self) -> None:
        self.atoms: list[Atom] = []
        self.symbol_ids: dict[str, int] = {}
        self._forms: WeakValueDictionary[FormKey, Form] = WeakValueDictionary()
        self._compounds: dict[Hashable, int] = {}

    def copy_from(self, source: AtomTable) -> None:
        """Fill an empty table. Atoms and forms never change, so they are shared."""
        self.atoms += source.atoms
        self.symbol_ids |= source.symbol_ids
        self._forms.update(source._forms)
        self._compounds |= source._compounds

    def symbol(self, name: str) -> int:
        found = self.symbol_ids.get(name)
        if found is None:
            found = self.symbol_ids[name] = len(self.atoms)
            self.atoms.append(Atom(found, SYMBOL))
            self.atoms[found].name = name
        return found

    def multiplier(self, owner: int, modulus: int, remainder: int) -> int:
        """The symbol `k` in `owner == modulus*k + remainder`."""
        key = owner, modulus, remainder
        if key not in self._compounds:
            atom = Atom(len(self.atoms), SYMBOL)
            atom.name, atom.owner, atom.modulus, atom.remainder = self.atoms[owner].name, owner, modulus, remainder
            self.atoms.append(atom)
            self._compounds[key] = atom.id
        return self._compounds[key]

    def auxiliary(self, owner: int, role: Hashable) -> int:
        """A symbol that lives only inside one branch of a search, and is never printed."""
        if (owner, role) not in self._compounds:
            atom = Atom(len(self.atoms), SYMBOL)
            atom.name, atom.owner = self.atoms[owner].name, self.atoms[owner].owner
            self.atoms.append(atom)
            self._compounds[owner, role] = atom.id
        return self._compounds[owner, role]

    def compound(self, kind: Kind, args: tuple[Poly, ...], condition: Condition | None = None) -> int:
        keys = map(P.key, args)
        key = kind, frozenset(keys) if kind is MAX or kind is BROADCAST else tuple(keys), condition
        found = self._compounds.get(key)
        if found is None:
            found = self._compounds[key] = len(self.atoms)
            atom = Atom(found, kind, args, condition)
            atom.symbols = _NO_SYMBOLS.union(*map(self.symbols_of, atom.inside))
            atom.size = sum(map(self.size_of, atom.inside))
            self.atoms.append(atom)
        return found

    def form(self, poly: Poly) -> Form:
        key = tuple(sorted(poly.items()))  # a quarter of the memory of a frozenset
        found = self._forms.get(key)
        if found is None:
            found = self._forms[key] = Form(key, poly, self)
        return found

    def existing_form(self, poly: Poly) -> Form | None:
        return self._forms.get(tuple(sorted(poly.items())))

    def sole_atom(self, poly: Poly, kind: Kind) -> Atom | None:
        """The atom that `poly` is, if it is just one atom of this kind."""
        if len(poly) != 1:
            return None
        ((monomial, coefficient),) = poly.items()
        atom = self.atoms[monomial[0]] if len(monomial) == 1 and coefficient == 1 else None
        return atom if atom and atom.kind is kind else None

    def symbols_of(self, poly: Poly) -> frozenset[int]:
        atoms, found = self.atoms, _NO_SYMBOLS
        if sum(map(len, poly)) > _FEW_FACTORS:
            return found.union(*[atoms[atom].symbols for atom in P.atoms_of(poly)])
        for monomial in poly:
            for atom in monomial:
                found = found | atoms[atom].symbols if found else atoms[atom].symbols
        return found

    def is_linear_in(self, poly: Poly, symbol: int) -> bool:
        """Whether `symbol` occurs as a term of its own, and nowhere else."""
        atoms, alone = self.atoms, (symbol,)
        if alone not in poly:
            return False
        for monomial in poly:
            for id in monomial if monomial != alone else ():
                if symbol in atoms[id].symbols:
                    return False
        return True

    def size_of(self, poly: Poly) -> int:
        """Roughly how many leaves the polynomial has when it is written out."""
        atoms = self.atoms
        return sum([atoms[atom].size for monomial in poly for atom in monomial]) + (() in poly)

    def degree(self, polys: list[Poly]) -> int:
        """The highest degree in the symbols that any part of the polynomials would have if it were expanded."""
        degrees: dict[int, int] = {}

        def of(poly: Poly) -> int:
            return max([sum([degrees.get(atom, 1) for atom in monomial]) for monomial in poly], default=0)

        for atom in self.compounds_in(polys):
            degrees[atom.id] = max(map(of, atom.inside))
        return max(map(of, polys), default=0)

    def youngest(self, symbols: Iterable[int]) -> int:
        atoms = self.atoms
        return max([(atoms[symbol].owner, symbol) for symbol in symbols])[1]

    def has_guarded_part(self, poly: Poly) -> bool:
        """Whether it has a `select`, and something that a `select` could be keeping from being undefined."""
        atoms = self.compounds_in([poly])
        return any(atom.kind is SELECT for atom in atoms) and any(atom.partial for atom in atoms)

    def compounds_in(self, polys: Iterable[Poly]) -> list[Atom]:
        """Every atom but the symbols, at any depth, innermost first."""
        found: set[int] = set()
        pending = list(polys)
        while pending:
            for id in P.atoms_of(pending.pop()) - found:
                atom = self.atoms[id]
                if atom.kind is not SYMBOL:
                    found.add(id)
                    pending += atom.inside
        return [self.atoms[id] for id in sorted(found)]
