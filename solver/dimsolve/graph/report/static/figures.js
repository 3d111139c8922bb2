"use strict";
// Figures at the reader's sizes. One that depends on the data gets an upper bound, which is never too small.
// A span is `[low, high]`, or null if nothing is known.

const MOST_CASES = 64;

const hull = (values) => [least(values), greatest(values)];
const corners = (op, [a, b], [c, d]) => hull([[a, c], [a, d], [b, c], [b, d]].map(STRICT_OPS[op]));
const endByEnd = (op) => (spans) => [0, 1].map((end) => STRICT_OPS[op](spans.map((span) => span[end])));
const quotient = (op) => ([a, b]) => (b[0] > 0n || b[1] < 0n ? corners(op, a, b) : null);

const SPAN_OPS = {
  "+": endByEnd("+"),
  "*": (spans) => spans.reduce((a, b) => corners("*", a, b)),
  "**": ([base, exponent]) => (base[0] >= 0n ? corners("**", base, exponent) : null),
  "//": quotient("//"),
  "%": ([, divisor]) => (divisor[0] > 0n ? [0n, divisor[1] - 1n] : null),
  ceildiv: quotient("ceildiv"),
  truncdiv: quotient("truncdiv"),
  neg: ([[low, high]]) => [-high, -low],
  abs: ([[low, high]]) => [greatest([low, -high, 0n]), greatest([-low, high])],
  min: endByEnd("min"),
  max: endByEnd("max"),
  broadcast: (spans) => hull(spans.flat()),
};

/** A point, and a span for each data-dependent dim that has no size there. */
class Case {
  #trees;
  #point;
  #spans;
  #known = new Map();

  constructor(trees, point, spans = new Map()) {
    this.#trees = trees;
    this.#point = point;
    this.#spans = spans;
  }

  /** The cases once a data-dependent dim is added. One with two values, such as an If's choice, is split on. */
  adding({ name, lowTrees, highTrees }, maySplit) {
    const ends = (trees, end) => trees.map((tree) => this.span(tree)?.[end]).filter((size) => size !== undefined);
    const highs = ends(highTrees, 1);
    if (!highs.length) return [this];
    const high = greatest([least(highs), 0n]);
    const low = least([greatest([...ends(lowTrees, 0), 0n]), high]);
    if (high - low > (maySplit ? 1n : 0n)) {
      return [new Case(this.#trees, this.#point, new Map(this.#spans).set(name, [low, high]))];
    }
    return [...new Set([low, high])].map((size) => new Case(this.#trees, this.#point.with(name, size), this.#spans));
  }

  span(tree) {
    if (!this.#known.has(tree)) this.#known.set(tree, tree === null ? null : this.#span(tree));
    return this.#known.get(tree);
  }

  #span(tree) {
    const value = this.#point.value(tree);
    if (value !== UNKNOWN) return value === UNDEFINED ? null : [value, value];
    const [op, ...operands] = this.#trees[tree];
    if (op === "name") return this.#spans.get(operands[0]) ?? null;
    const spans = (op === "select" ? this.#possibleArms(operands) : operands).map((operand) => this.span(operand));
    if (spans.includes(null)) return null;
    return op === "select" ? hull(spans.flat()) : (SPAN_OPS[op]?.(spans) ?? null);
  }

  #possibleArms([condition, then, otherwise]) {
    const truth = this.#point.value(condition);
    return typeof truth === "boolean" ? [truth ? then : otherwise] : [then, otherwise];
  }
}

class Figures {
  #cases;

  /** `point` has valid input sizes. */
  constructor({ trees, dataSymbols }, point) {
    this.#cases = [new Case(trees, point)];
    for (const symbol of dataSymbols) {
      const maySplit = this.#cases.length * 2 <= MOST_CASES;
      this.#cases = this.#cases.flatMap((each) => each.adding(symbol, maySplit));
    }
  }

  /** The most that a product of formulas can be, and whether it may be less. Null if it is unknown. */
  ofProduct(trees) {
    const factors = this.#cases.map((each) => trees.map((tree) => each.span(tree)));
    if (factors.some((spans) => spans.includes(null))) return null;
    const [low, high] = hull(factors.flatMap((spans) => SPAN_OPS["*"]([[1n, 1n], ...spans])));
    return { value: high, varies: low < high };
  }

  of(tree) {
    return this.ofProduct([tree]);
  }
}

/** Stands in for Figures while the sizes are not valid, since the formulas mean nothing there. */
const NO_FIGURES = { of: () => null, ofProduct: () => null };
