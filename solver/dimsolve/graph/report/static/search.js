"use strict";
// Looking for a size of one dim while the others stay as they are. A range is halved until its spans rule it out, so
// nothing is assumed of the formulas: valid sizes may be sparse, and memory need not grow with the size.

const MOST_RANGES = 3000;

/** The result of a search that looked at too many ranges. One that proved there is no size gives null. */
const GAVE_UP = Symbol("gave up");

class SizeSearch {
  #contents;
  #name;
  #others;
  #conditions;

  constructor(contents, point, name) {
    this.#contents = contents;
    this.#name = name;
    this.#others = point.without(name);
    this.#conditions = contents.conditions.filter(({ names }) => names.includes(name));
  }

  validBelow(size) {
    return this.#first([0n, size - 1n], true);
  }

  validAbove(size) {
    return this.#first([size + 1n, LARGEST_SIZE], false);
  }

  /** The largest valid size, of at least 1, whose `memoryAt` is within the budget. */
  largestWithin(budget) {
    return this.#first([1n, LARGEST_SIZE], true, (sizes, [low, high]) => {
      const needed = low === high ? (this.memoryAt(low)?.value ?? Infinity) : this.#leastMemory(sizes);
      return needed > budget;
    });
  }

  memoryAt(size) {
    return new Figures(this.#contents, this.#others.with(this.#name, size)).of(this.#contents.totals.memory.tree);
  }

  /** No `memoryAt` in the range is less than this, since each covers the data that takes every dim to its limit. */
  #leastMemory(sizes) {
    const atLimit = (each, symbol) => each.with(symbol.name, each.limitOf(symbol));
    const fullest = leftToData(this.#contents, this.#others).reduce(atLimit, sizes);
    return fullest.span(this.#contents.totals.memory.tree)?.[0] ?? 0n;
  }

  #first(whole, fromTop, isTooCostly = () => false) {
    const ranges = whole[0] <= whole[1] ? [whole] : [];
    for (let looked = 0; ranges.length; looked += 1) {
      if (looked === MOST_RANGES) return GAVE_UP;
      const range = ranges.pop();
      const sizes = new Case(this.#contents.trees, this.#others).with(this.#name, range);
      if (this.#isInvalid(sizes, range) || isTooCostly(sizes, range)) continue;
      const [low, high] = range;
      if (low === high) return low;
      const halves = [[low, (low + high) / 2n], [(low + high) / 2n + 1n, high]];
      ranges.push(...(fromTop ? halves : halves.reverse()));
    }
    return null;
  }

  #isInvalid(sizes, [low, high]) {
    if (low < high) return this.#conditions.some(({ tree }) => sizes.refutes(tree));
    const point = this.#others.with(this.#name, low);
    return this.#conditions.some(({ tree }) => point.breaks(tree));
  }
}

const wasFound = (size) => typeof size === "bigint";
