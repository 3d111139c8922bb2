// What the page asks of a context. None of it changes the context.

import { runOps } from "./api.js";

const MOST_BOUNDED = 40;
const BOUNDS_EFFORT = 0.25;

/** A symbol's name as the notation accepts it. */
export const nameInNotation = (name) => (/^[\p{L}_][\p{L}\p{N}_]*(\.[\p{L}\p{N}_]+)*$/u.test(name) ? name : `\`${name}\``);

/** `{verdict}` for a claim, or `{resolved, bounds, stride}` for an expression. Only the service can tell which it is. */
export async function ask(id, text) {
  try {
    const [verdict] = await runOps(id, [{ op: "check", claim: text, explain: true }]);
    return { verdict };
  } catch (problem) {
    if (problem.code !== "type_mismatch") throw problem;
  }
  const [resolved, bounds, stride] = await runOps(id, ["resolve", "bounds", "stride"].map((op) => ({ op, expr: text })));
  return { resolved, bounds, stride };
}

/** What `describeContext` gave, plus `proved`: the bounds that follow for its first symbols. */
export async function survey(id, stores) {
  const names = stores.symbols.slice(0, MOST_BOUNDED);
  const ops = names.map((name) => ({ op: "bounds", expr: `\`${name}\``, effort: BOUNDS_EFFORT }));
  const bounds = await runOps(id, ops);
  return { ...stores, proved: names.map((name, index) => ({ expr: nameInNotation(name), ...bounds[index] })) };
}
