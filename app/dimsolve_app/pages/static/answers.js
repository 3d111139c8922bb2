// Answers, conflicts and errors as cards. A reason is `{fact, label}`, and has a `line` if it was typed here.

import { nameInNotation } from "./questions.js";

const WHY_UNKNOWN = {
  effort: "The solver's effort ran out before it could decide.",
  deadline: "The time ran out before the solver could decide.",
  undefined: "It is undefined at every size, as a division by zero is.",
  inconsistent: "No sizes satisfy all the facts.",
};
const REACH = 60; // characters shown on each side of an error

const card = (tone, word, subject, ...body) =>
  el(`section.card.answer.${tone}`, el("h2", el("span.verdict", word), subject), body);

const hint = (text) => el("p.hint", text);

function reasonRow({ fact, label, line }, ...tags) {
  return row(fact, [label, line && `line ${line}`].filter(Boolean).join(" · "), tags);
}

export function rangeInWords(expr, { min, max }) {
  if (min === null) return max === null ? `${expr} is unbounded` : `${expr} <= ${max}`;
  if (min === max) return `${expr} == ${min}`;
  return max === null ? `${expr} >= ${min}` : `${min} <= ${expr} <= ${max}`;
}

function conditions({ requires = [], verified }) {
  return [
    requires.length > 0 && [el("h3", "Provided that"), el("ul.rows", requires.map((claim) => row(claim)))],
    verified === false && el("p.notice", "Not verified: the facts may contradict each other."),
  ];
}

function grounds({ because, irreducible }, locate) {
  if (!because) return null;
  if (!because.length) return hint("This needs no fact, only arithmetic and the symbols' default range.");
  const rows = because.map((reason) => reasonRow(locate(reason)));
  return [el("h3", "Because"), el("ul.rows", rows), irreducible === false && hint("Some of these may not be needed.")];
}

function witness(title, sizes = {}) {
  const values = Object.entries(sizes).map(([name, size]) => `${nameInNotation(name)} = ${size}`);
  return values.length > 0 && [el("h3", title), el("p", code(values.join(", ")))];
}

function verdictCard(claim, result, locate) {
  const conditional = result.verdict === "always" && result.requires?.length > 0;
  return card(
    conditional ? "conditional" : result.verdict,
    conditional ? "always, where defined" : result.verdict,
    code(claim),
    result.reason && el("p", WHY_UNKNOWN[result.reason] ?? result.reason),
    result.verdict !== "unknown" && conditions(result),
    grounds(result, locate),
    witness("True at", result.example),
    witness("False at", result.counterexample),
  );
}

function expressionCard(expr, { resolved, bounds, stride }) {
  const bounded = bounds.min !== null || bounds.max !== null || bounds.exact;
  const rows = [
    bounded && row(rangeInWords(expr, bounds), bounds.exact ? "range" : "range, perhaps not the tightest"),
    stride.modulus > 1 && row(`(${expr}) % ${stride.modulus} == ${stride.remainder}`, "stride"),
  ];
  const requires = [...new Set([resolved, bounds, stride].flatMap((result) => result.requires ?? []))];
  const notes = conditions({ requires, verified: resolved.verified });
  return card(requires.length ? "conditional" : "resolved", "equals", code(resolved.expr), el("ul.rows", rows), notes);
}

/** `answer` is what `ask` gave. `locate` adds to a reason the line that it was typed on. */
export function answerCard(text, answer, locate = (reason) => reason) {
  return answer.verdict ? verdictCard(text, answer.verdict, locate) : expressionCard(text, answer);
}

export function conflictCard(refused, earlier, irreducible) {
  const subject = earlier.length ? "These facts cannot all hold" : "This fact cannot hold for any sizes";
  const rows = [earlier.map((reason) => reasonRow(reason)), reasonRow(refused, el("span.tag.bad", "refused"))];
  const loose = irreducible === false && " Some of the earlier facts may not be needed.";
  return card("conflict", "conflict", subject, el("ul.rows", rows), el("p.hint", `The rest is answered without line ${refused.line}.`, loose));
}

export function impossibleModelCard({ detail, conflict }) {
  const rows = conflict.map((reason) => reasonRow(reason));
  return card("conflict", "conflict", "This model cannot run", el("p", detail), el("ul.rows", rows));
}

/** `source` is the text that the problem's column counts in, if there is one. */
export function problemCard(problem, subject, source) {
  const sentence = problem.message.replace(/^./, (first) => first.toUpperCase());
  return card("problem", "error", subject, el("p", sentence), source && problem.column && marked(source, problem.column));
}

function marked(text, column) {
  const [characters, at] = [[...text], column - 1]; // the service counts code points
  const part = (start, end) => characters.slice(Math.max(start, 0), end).join("");
  return el("p", el("code", part(at - REACH, at), el("mark", characters[at] ?? " "), part(at + 1, at + REACH)));
}
