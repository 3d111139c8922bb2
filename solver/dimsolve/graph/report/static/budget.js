"use strict";
// What fits in a budget: the largest size of one dim at which weights and peak activations are within it.

class Budget {
  #contents;
  #fields;

  constructor(contents, fields, onChange) {
    this.#contents = contents;
    this.#fields = fields;
    const names = [...new Set([...contents.sizes.map(([name]) => name), contents.maximize].filter(Boolean))];
    fill(byId("maximize"), names.map((name) => withAttributes(el("option", name), { value: name })));
    byId("maximize").value = contents.maximize ?? names.find((name) => /batch/i.test(name)) ?? names[0];
    byId("budget").value = contents.budget;
    byId("fitting").hidden = names.length === 0;
    byId("fitting").addEventListener("input", onChange);
  }

  get choices() {
    return { budget: byId("budget").value, maximize: byId("maximize").value || null };
  }

  /** `review` is what SizeFields gave. */
  show(review) {
    const typed = this.choices.budget.trim();
    const budget = readBytes(typed);
    byId("budget").setAttribute("aria-invalid", typed !== "" && budget === null);
    fill(byId("fit"), typed && (budget === null ? "Type an amount such as 8 GiB or 500 MB." : this.#answer(review, budget)));
  }

  #answer({ point, unread }, budget) {
    const name = this.choices.maximize;
    const isBroken = ({ tree, names }) => !names.includes(name) && point.breaks(tree);
    if (unread.some((each) => each !== name) || this.#contents.conditions.some(isBroken)) {
      return "Correct the other sizes first.";
    }
    const search = new SizeSearch(this.#contents, point, name);
    const smallest = search.validAbove(0n);
    if (!wasFound(smallest)) return ["No valid ", code(name), " was found at the other sizes."];
    if (!search.memoryAt(smallest)) return this.#whyUnknown();
    const largest = search.largestWithin(budget);
    if (largest === GAVE_UP) return ["These formulas are too hard for this page. Ask ", code("dimsolve infer --fit"), "."];
    if (largest === null) return ["Nothing fits: ", needs(search, name, smallest)];
    const next = search.validAbove(largest);
    if (largest > LARGEST_SIZE / 2n && !wasFound(next)) return ["Every valid ", code(name), " fits."];
    return [
      ["The largest ", code(name), " is ", this.#fields.offer(name, largest)],
      [" with ", written(search.memoryAt(largest), inBytes), " of weights and peak activations. "],
      el("span.muted", wasFound(next) && needs(search, name, next), next === null && "No larger size is valid."),
    ];
  }

  #whyUnknown() {
    if (this.#contents.totals.memory.tree === null) return "The model's memory is unknown, since some tensor's size is.";
    return "The memory depends on the data: type the lengths that are marked unknown.";
  }
}

/** In full, since a size that just misses the budget would be rounded to it. */
function needs(search, name, size) {
  const amount = written(search.memoryAt(size), (bytes) => `${inFull(bytes)} bytes`, "an unknown amount");
  return [code(`${name} = ${size}`), ` needs ${amount}.`];
}
