// The part of a view that shows results.

import { problemCard } from "./answers.js";

/** Dispatched on the document when the service wants a token. */
export const UNAUTHORIZED = "dimsolve-unauthorized";

export class Panel {
  #element;
  #parts;
  #turn = 0;

  /** `parts` are the elements that results fill. The first also gets the errors. */
  constructor(element, ...parts) {
    this.#element = element;
    this.#parts = parts;
  }

  /** The input has changed, so what is on show, or on its way, no longer answers it. */
  markStale() {
    this.#turn += 1;
    this.#element.classList.add("stale");
    this.#element.setAttribute("aria-busy", false);
  }

  /** `work(show)` calls `show(draw)` with its results, which is ignored once newer work has begun. */
  async run(work) {
    const turn = ++this.#turn;
    const show = (draw) => turn === this.#turn && draw();
    this.#element.classList.remove("stale");
    this.#element.setAttribute("aria-busy", true);
    try {
      await work(show);
    } catch (problem) {
      show(() => this.#fail(problem));
    } finally {
      show(() => this.#element.setAttribute("aria-busy", false));
    }
  }

  #fail(problem) {
    for (const part of this.#parts) fill(part);
    if (problem.code !== "unauthorized") return fill(this.#parts[0], problemCard(problem));
    fill(this.#parts[0], el("p.notice", "This service needs a valid token. Enter one above."));
    return document.dispatchEvent(new Event(UNAUTHORIZED));
  }
}
