"use strict";
// From the sizes that the reader typed to figures, with the dims that only the data determines.

const LARGEST_SIZE = 2n ** 63n - 1n;
const MOST_POINTS = 64;

/** A size as people type it (512, 1,024, 1_024), or null. */
function readSize(typed) {
  const text = typed.normalize("NFKC").trim();
  if (!/^(\d+(_\d+)*|\d{1,3}([, ]\d{3})+)$/.test(text)) return null;
  const size = BigInt(text.replace(/\D/g, ""));
  return size <= LARGEST_SIZE ? size : null;
}

/** The greatest and least size that a data-dependent dim can take at a point. Empty if it has no known limit. */
function endsOf(symbol, point) {
  const max = point.value(symbol.maxTree);
  const possible = (size) =>
    typeof size === "bigint" &&
    size >= 0n &&
    (max === UNKNOWN || size <= max) &&
    !symbol.claimTrees.some((claim) => point.with(symbol.name, size).breaks(claim));
  const sizes = symbol.endTrees.map((tree) => point.value(tree)).filter(possible);
  if (!sizes.length || possible(greatest(sizes) + 1n) || possible(LARGEST_SIZE + 1n)) return [];
  return [...new Set([greatest(sizes), least(sizes)])];
}

/** Figures at valid input sizes. Each data-dependent dim is tried at both ends of its range. */
class Figures {
  #points;

  constructor(point, dataSymbols) {
    this.#points = [point];
    for (const symbol of dataSymbols) {
      const tried = this.#points.length * 2 <= MOST_POINTS ? 2 : 1;
      this.#points = this.#points.flatMap((each) => {
        const ends = endsOf(symbol, each).slice(0, tried);
        return ends.length ? ends.map((size) => each.with(symbol.name, size)) : [each];
      });
    }
  }

  /** The largest product of some formulas and whether the data can make it smaller, or null if it is unknown. */
  ofProduct(trees) {
    const factors = this.#points.map((point) => trees.map((tree) => point.value(tree)));
    const defined = factors.filter((values) => !values.includes(UNDEFINED));
    if (!defined.length || defined.some((values) => values.includes(UNKNOWN))) return null;
    const products = defined.map((values) => values.reduce((a, b) => a * b, 1n));
    return { value: greatest(products), varies: new Set(products).size > 1 };
  }

  of(tree) {
    return this.ofProduct([tree]);
  }
}

/** Stands in for Figures while the sizes are not valid, since the formulas mean nothing there. */
const NO_FIGURES = { of: () => null, ofProduct: () => null };
