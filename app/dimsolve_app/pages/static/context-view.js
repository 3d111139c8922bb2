// A stored context, opened by its id. The id is in the address's fragment, which browsers send to no server.

import { keepInAddress } from "./address.js";
import { answerCard, problemCard } from "./answers.js";
import { describeContext } from "./api.js";
import { Panel } from "./panel.js";
import { ask, survey } from "./questions.js";
import { factsCard, storesCard } from "./stores.js";

const parts = ["context-answer", "context-stores", "context-facts", "context-summary"].map(byId);
const panel = new Panel(byId("context-results"), ...parts);

byId("open-form").addEventListener("submit", check);
byId("context-form").addEventListener("submit", check);
byId("context-view").addEventListener("input", () => panel.markStale("Press Enter to see the answer."));

/** The id alone, even if it was pasted in quotes or as part of a URL. */
const typedId = () => byId("context-id").value.trim().replace(/^.*(\/contexts\/|#context=)/, "").match(/[\w-]+/)?.[0];

const typedClaim = () => byId("context-claim").value.trim();
const typedWork = () => ({ context: typedId(), ...(typedClaim() && { claim: typedClaim() }) });

export function enter({ context: id, claim = "" }) {
  if (id) [byId("context-id").value, byId("context-claim").value] = [id, claim];
  else if (typedId()) keepInAddress(typedWork(), { replace: true });
  panel.markStale();
  return refresh();
}

async function check() {
  if (!typedId()) return;
  keepInAddress(typedWork());
  await refresh();
  panel.reveal();
}

export function refresh() {
  const [id, claim] = [typedId(), typedClaim()];
  if (!id) return null;
  return panel.run(async (show) => {
    const stores = await survey(id, await describeContext(id));
    show(() => showContext(stores));
    if (!claim) return;
    try {
      const answer = await ask(id, claim);
      show(() => {
        fill(byId("context-answer"), answerCard(claim, answer, stores.symbols));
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
