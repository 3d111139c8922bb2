// Switches between the three views, and asks for a token when the service wants one.
// The helpers `el`, `fill`, `byId` and the like are globals from dom.js, which the report shares.

import { setToken } from "./api.js";
import * as context from "./context-view.js";
import * as facts from "./facts-view.js";
import * as model from "./model-view.js";
import { UNAUTHORIZED } from "./panel.js";

const VIEWS = { facts, context, model };
let current;

function showView() {
  const [name, argument] = location.hash.slice(1).split("=");
  current = Object.hasOwn(VIEWS, name) ? name : "facts";
  for (const each of Object.keys(VIEWS)) byId(`${each}-view`).hidden = each !== current;
  for (const link of document.querySelectorAll("nav a")) {
    link.setAttribute("aria-current", link.hash === `#${current}` && "page");
  }
  VIEWS[current].enter?.(argument);
}

function showTokenForm(shown) {
  byId("token-form").hidden = !shown;
  byId("token-toggle").setAttribute("aria-expanded", shown);
  byId(shown ? "token" : "token-toggle").focus();
}

document.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener(UNAUTHORIZED, () => showTokenForm(true));
byId("token-toggle").addEventListener("click", () => showTokenForm(byId("token-form").hidden));
byId("token-form").addEventListener("submit", () => {
  setToken(byId("token").value);
  byId("token").value = "";
  showTokenForm(false);
  VIEWS[current].refresh();
});
window.addEventListener("hashchange", showView);
showView();
