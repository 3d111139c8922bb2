// Switches between the three views, and asks for a token when the service wants one.
// The helpers `el`, `fill`, `byId` and the like are globals from dom.js and files.js, which the report shares.

import { readAddress } from "./address.js";
import { hasToken, setToken, tokenIsRefused } from "./api.js";
import * as context from "./context-view.js";
import * as facts from "./facts-view.js";
import * as model from "./model-view.js";
import { UNAUTHORIZED } from "./panel.js";

const VIEWS = { facts, context, model };
let current;

function showView() {
  const fields = readAddress();
  current = Object.keys(VIEWS).find((name) => Object.hasOwn(fields, name)) ?? "facts";
  for (const each of Object.keys(VIEWS)) byId(`${each}-view`).hidden = each !== current;
  for (const link of document.querySelectorAll("nav a")) {
    link.setAttribute("aria-current", link.hash === `#${current}` && "page");
  }
  VIEWS[current].enter?.(fields);
}

function showTokenForm(shown, refused = false) {
  fill(byId("token-refusal"), refused && el("p.notice.bad", "The service does not accept that token."));
  byId("token").setAttribute("aria-invalid", refused);
  byId("token-form").hidden = !shown;
  byId("token-toggle").setAttribute("aria-expanded", shown);
  byId(shown ? "token" : "token-toggle").focus();
}

document.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener(UNAUTHORIZED, () => showTokenForm(true, hasToken()));
byId("token-toggle").addEventListener("click", () => showTokenForm(byId("token-form").hidden));
byId("token-form").addEventListener("submit", async ({ target: form }) => {
  setToken(byId("token").value);
  byId("token").value = "";
  form.setAttribute("aria-busy", true);
  const refused = await tokenIsRefused();
  form.setAttribute("aria-busy", false);
  showTokenForm(refused, refused && hasToken());
  if (!refused) VIEWS[current].refresh();
});
window.addEventListener("hashchange", showView);
showView();
