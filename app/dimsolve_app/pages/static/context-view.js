// A stored context, opened by its id. The id is in the address's fragment, which browsers send to no server.

import { answerCard, problemCard } from "./answers.js";
import { Panel } from "./panel.js";
import { ask, survey } from "./questions.js";
import { factsCard, storesCard } from "./stores.js";

const parts = ["context-answer", "context-stores", "context-facts", "context-summary"].map(byId);
const panel = new Panel(byId("context-results"), ...parts);

byId("open-form").addEventListener("submit", refresh);
byId("context-form").addEventListener("submit", refresh);
byId("context-view").addEventListener("input", () => panel.markStale());

/** The id alone, even if it was pasted in quotes or as part of a URL. */
const typedId = () => byId("context-id").value.trim().replace(/^.*(\/contexts\/|#context=)/, "").match(/[\w-]+/)?.[0];

export function enter(id) {
  if (id) byId("context-id").value = id;
  return refresh();
}

export function refresh() {
  const [id, claim] = [typedId(), byId("context-claim").value.trim()];
  if (!id) return null;
  history.replaceState(null, "", `#context=${id}`);
  return panel.run(async (show) => {
    const stores = await survey(id);
    show(() => showContext(stores));
    if (!claim) return;
    try {
      const answer = await ask(id, claim);
      show(() => {
        fill(byId("context-answer"), answerCard(claim, answer));
        fill(byId("context-facts"), factsCard(stores.facts, answer.verdict?.because ?? []));
      });
    } catch (problem) {
      if (problem.opIndex === undefined) throw problem;
      show(() => fill(byId("context-answer"), problemCard(problem, "The claim cannot be read", claim)));
    }
  });
}

function showContext(stores) {
  const least = stores.default_min === null ? "any integer" : `at least ${stores.default_min}`;
  const counts = [counted(stores.symbols.length, "symbol"), counted(stores.facts.length, "fact")];
  fill(byId("context-summary"), [`Version ${stores.version}`, ...counts, `undeclared symbols are ${least}`].join(" · "));
  fill(byId("context-answer"));
  fill(byId("context-facts"), factsCard(stores.facts, []));
  fill(byId("context-stores"), storesCard(stores));
  byId("context-form").hidden = false;
}
