"use strict";
// The searchable table of tensors. Only the rows on show are built and evaluated, since there may be very many.

const FIRST_ROWS = 50;

const shapeText = ({ dims }) => (dims === null ? "unknown shape" : `[${dims.map((dim) => dim.text).join(", ")}]`);

/** A shape whose lines break between dims where they can. */
function shapeCode({ dims }) {
  if (!dims?.length) return code(shapeText({ dims }));
  const parts = dims.map(({ text }, axis) => `${axis ? "" : "["}${text}${axis < dims.length - 1 ? "," : "]"}`);
  return el("code", parts.map((part, axis) => [axis > 0 && " ", el("span.dim", part)]));
}

/** A shape at the sizes that `figures` are for, or null if there is none to show. */
function sizedShape({ dims }, figures) {
  if (dims === null || figures === NO_FIGURES) return null;
  return `[${dims.map((dim) => written(figures.of(dim.tree), String, "?")).join(", ")}]`;
}

/** How well a name answers a search, from 0, which is the very name. */
function distance(name, sought) {
  if (name === sought) return 0;
  return name.toLowerCase() === sought.toLowerCase() ? 1 : 2;
}

class TensorTable {
  #entries;
  #figures = NO_FIGURES;
  #limit = FIRST_ROWS;

  constructor({ tensors, inputs, outputs, weights, declared }) {
    const named = { input: new Set(inputs), output: new Set(outputs), weight: new Set(weights), declared: new Set(declared) };
    const entries = tensors.map((tensor) => {
      const roles = Object.keys(named).filter((role) => named[role].has(tensor.name));
      return { tensor, roles, words: [tensor.name, tensor.dtype, shapeText(tensor), ...roles].join(" ").toLowerCase() };
    });
    const isWeight = ({ roles }) => roles.includes("weight");
    this.#entries = entries.sort((a, b) => isWeight(a) - isWeight(b)); // weights do not follow the sizes
    byId("search").addEventListener("input", () => this.#draw(FIRST_ROWS));
    byId("more").addEventListener("click", () => this.#draw(this.#limit * 4));
  }

  show(figures) {
    this.#figures = figures;
    this.#draw(this.#limit);
  }

  #draw(limit) {
    this.#limit = limit;
    const typed = byId("search").value.trim();
    const sought = typed.toLowerCase().split(/\s+/);
    const found = this.#entries.filter(({ words }) => sought.every((word) => words.includes(word)));
    if (typed) found.sort((a, b) => distance(a.tensor.name, typed) - distance(b.tensor.name, typed));
    const total = this.#entries.length;
    fill(byId("tensors"), found.slice(0, limit).map((entry) => this.#row(entry)));
    fill(byId("count"), found.length === total ? inFull(total) : `${inFull(found.length)} of ${inFull(total)} match`);
    fill(byId("more"), `Show more (${inFull(found.length - limit)} left)`).hidden = found.length <= limit;
  }

  #row({ tensor, roles }) {
    const sized = sizedShape(tensor, this.#figures);
    return el(
      "tr",
      el("td", code(tensor.name), roles.map((role) => el("span.tag", role))),
      el("td.muted", tensor.dtype ?? "unknown"),
      el("td", shapeCode(tensor)),
      el("td.muted", sized ? code(sized) : "–"),
      el("td.number", sized ? this.#bytes(tensor) : "–"),
    );
  }

  #bytes({ dims, bits }) {
    const elements = bits === null ? null : this.#figures.ofProduct(dims.map((dim) => dim.tree));
    return written(elements, (count) => inFull((count * BigInt(bits) + 7n) / 8n));
  }
}
