// The text area for facts, whose lines can be highlighted.

// A label starts at the first `#` that is not in a backticked name.
const LINE = /^((?:`[^`]*`|[^#])*)(?:#(.*))?$/s;

export class Editor {
  #area;
  #lines;

  constructor(area, lines) {
    this.#area = area;
    this.#lines = lines;
    area.addEventListener("input", () => this.clearMarks());
    area.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      area.form.requestSubmit();
    });
  }

  get text() {
    return this.#area.value;
  }

  set text(text) {
    this.#area.value = text;
    this.clearMarks();
  }

  /** `{fact, label, line}` for each line that has a fact. */
  get facts() {
    const read = (text, index) => {
      const [, fact, label] = LINE.exec(text);
      return { fact: fact.trim(), label: label?.trim() || null, line: index + 1 };
    };
    return this.#area.value.split("\n").map(read).filter(({ fact }) => fact);
  }

  clearMarks() {
    fill(this.#lines, this.#area.value.split("\n").map((text) => el("div", text)));
  }

  mark(reasons, kind) {
    for (const { line } of reasons) this.#lines.children[line - 1]?.classList.add(kind);
  }
}
