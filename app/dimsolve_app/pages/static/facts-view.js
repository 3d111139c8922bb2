// Typed facts and a claim. They go to a scratch context, since only a stored context lists its classes and ranges.

import { answerCard, conflictCard, problemCard } from "./answers.js";
import { createContext, deleteContext } from "./api.js";
import { Editor } from "./editor.js";
import { Panel } from "./panel.js";
import { ask, survey } from "./questions.js";
import { storesCard } from "./stores.js";

const EXAMPLES = {
  Proof: {
    facts: ["width == 64*heads  # split", "1 <= heads <= 32", "len == past + seq  # concat", "len <= 4096"],
    claim: "seq*width % 16 == 0",
  },
  Counterexample: {
    facts: ["h >= 8", "down == h // 2  # max_pool", "up == 2*down    # upsample"],
    claim: "up == h",
  },
  Conflict: {
    facts: [
      "len == past + seq  # concat",
      "batch <= 8",
      "len <= 2048        # positions",
      "past >= 2000       # kv_cache",
      "seq == 64          # prefill",
    ],
    claim: "seq <= 48",
  },
};

const editor = new Editor(byId("facts"), byId("fact-lines"));
const panel = new Panel(byId("facts-results"), byId("facts-answer"), byId("facts-stores"));

byId("facts-form").addEventListener("input", () => panel.markStale());
byId("facts-form").addEventListener("submit", refresh);
fill(byId("examples"), Object.keys(EXAMPLES).map(exampleButton));
load(EXAMPLES.Proof);

function load({ facts, claim }) {
  editor.text = facts.join("\n");
  byId("claim").value = claim;
}

function exampleButton(name) {
  const button = withAttributes(el("button", name), { type: "button" });
  button.addEventListener("click", () => {
    load(EXAMPLES[name]);
    refresh();
  });
  return button;
}

export const enter = refresh;

export function refresh() {
  const [facts, claim] = [editor.facts, byId("claim").value.trim()];
  editor.clearMarks();
  return panel.run(async (show) => {
    const ops = facts.map(({ fact, label }) => ({ op: "assume", fact, label }));
    let created;
    try {
      created = await createContext({ ops, default_min: JSON.parse(byId("default-min").value) });
    } catch (problem) {
      if (problem.opIndex === undefined) throw problem;
      return show(() => showUnreadable(facts[problem.opIndex], problem));
    }
    try {
      const answer = claim ? await ask(created.id, claim).catch(asAnswer) : null;
      show(() => showOutcome(facts, created.results, claim, answer));
      const stores = await survey(created.id);
      return show(() => fill(byId("facts-stores"), storesCard(stores)));
    } finally {
      await deleteContext(created.id).catch(() => {}); // one that is left behind expires
    }
  });
}

/** A claim that cannot be read must not hide what became of the facts. */
function asAnswer(problem) {
  if (problem.opIndex === undefined) throw problem;
  return { problem };
}

function showUnreadable(typed, problem) {
  editor.mark([typed], "refused");
  fill(byId("facts-answer"), problemCard(problem, `Line ${typed.line} cannot be read`, typed.fact));
  fill(byId("facts-stores"));
}

function showOutcome(facts, results, claim, answer) {
  const accepted = facts.filter((_, index) => results[index].ok);
  const locate = (reason) => accepted.find(({ fact, label }) => fact === reason.fact && label === reason.label) ?? reason;
  const conflicts = results.flatMap(({ ok, conflict, irreducible }, index) => {
    if (ok) return [];
    const earlier = conflict.map(locate);
    editor.mark(earlier, "clash");
    editor.mark([facts[index]], "refused");
    return [conflictCard(facts[index], earlier, irreducible)];
  });
  editor.mark(answer?.verdict?.because?.map(locate) ?? [], "used");
  fill(
    byId("facts-answer"),
    conflicts,
    answer?.problem && problemCard(answer.problem, "The claim cannot be read", claim),
    answer && !answer.problem && answerCard(claim, answer, locate),
    !answer && !conflicts.length && el("p.card", consistencyInWords(results)),
  );
}

function consistencyInWords(results) {
  if (!results.length) return "Type some facts, or a claim.";
  const settled = results.every((result) => result.verified !== false);
  return settled ? "The facts can all hold together." : "The solver could not settle whether the facts can all hold.";
}
