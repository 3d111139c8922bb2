// A model's report, in a sandboxed frame that can reach neither this page nor its token.

import { impossibleModelCard } from "./answers.js";
import { parseExactly, Problem, send } from "./api.js";
import { Panel } from "./panel.js";

const panel = new Panel(byId("model-results"), byId("model-answer"), byId("model-report"));
let model = null;
let report = null; // the HTML on show
let choices = {}; // what has been typed in it

byId("choose").addEventListener("click", () => byId("model").click());
byId("model").addEventListener("change", ({ target }) => {
  take(target.files[0]);
  target.value = ""; // so that choosing the same file again, after it has changed, counts as a change
});
byId("model-form").addEventListener("submit", () => (model ? refresh() : byId("model").click()));
byId("given").addEventListener("input", () => {
  if (!model) return;
  byId("download").hidden = true;
  panel.markStale("Press Infer to see the report.");
});
byId("download").addEventListener("click", () => saveReport(withChoices(report, choices), model.name));
onDroppedFile(take);

window.addEventListener("message", ({ source, data }) => {
  const frame = byId("model-report").firstChild;
  if (!frame || source !== frame.contentWindow) return;
  if (data.height > 0) frame.style.height = `${Number(data.height) + 1}px`;
  if (data.choices) choices = data.choices;
  if (data.file) take(data.file);
});

function take(file) {
  if (!file) return;
  model = file;
  location.hash = "model";
  fill(byId("model-name"), file.name);
  byId("drop-zone").classList.add("filled");
  refresh();
}

export function refresh() {
  if (!model) return null;
  const given = byId("given").value.trim();
  const query = new URLSearchParams({ report: true, ...(given && { given }) });
  byId("download").hidden = true;
  panel.markStale("Inferring the shapes…");
  return panel.run(async (show) => {
    const { text, isJson } = await send("POST", `v1/graphs/infer?${query}`, await bytesOf(model));
    show(() => (isJson ? fill(byId("model-answer"), impossibleModelCard(parseExactly(text))) : showReport(text)));
  });
}

/** Read before it is sent, since an upload that fails does not say whether the file or the service was at fault. */
async function bytesOf(file) {
  try {
    return await file.arrayBuffer();
  } catch {
    throw new Problem({ detail: `the file ${file.name} has changed or moved since it was chosen; choose it again` });
  }
}

function showReport(html) {
  [report, choices] = [withChoices(html, { title: model.name }), {}];
  const attributes = { sandbox: "allow-scripts", title: `Report on ${model.name}`, srcdoc: report };
  fill(byId("model-answer"));
  fill(byId("model-report"), withAttributes(el("iframe"), attributes));
  byId("download").hidden = false;
}
