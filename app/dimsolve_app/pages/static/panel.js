// The part of a view that shows results.

import { problemCard } from "./answers.js";

/** Dispatched on the document when the service wants a token, or another one. */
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

  /** The input has changed, so what is on show, or on its way, no longer answers it. `hint` takes its place. */
  markStale(hint) {
    this.#turn += 1;
    this.#showOnly(hint && el("p.card.muted", hint));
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

  /** Scroll just far enough to show the answer. */
  reveal() {
    this.#parts[0].scrollIntoView({ block: "nearest" });
  }

  #showOnly(content) {
    for (const part of this.#parts) fill(part, part === this.#parts[0] && content);
  }

  #fail(problem) {
    if (problem.code !== "unauthorized") return this.#showOnly(problemCard(problem));
    this.#showOnly(el("p.notice", "This service needs a valid token. Enter one above."));
    return document.dispatchEvent(new Event(UNAUTHORIZED));
  }
}
