// A model's report, in a sandboxed frame that can reach neither this page nor its token.

import { impossibleModelCard } from "./answers.js";
import { parseExactly, send } from "./api.js";
import { Panel } from "./panel.js";

const panel = new Panel(byId("model-results"), byId("model-answer"), byId("model-report"));
const download = byId("download");
let model = null;

byId("choose").addEventListener("click", () => byId("model").click());
byId("model").addEventListener("change", ({ target }) => {
  take(target.files[0]);
  target.value = ""; // so that choosing the same file again, after it has changed, counts as a change
});
byId("model-form").addEventListener("submit", () => (model ? refresh() : byId("model").click()));

window.addEventListener("message", ({ source, data }) => {
  const frame = byId("model-report").firstChild;
  if (source === frame?.contentWindow && data.height > 0) frame.style.height = `${Number(data.height) + 1}px`;
});

// A model may be dropped anywhere, in any view.
const carriesFiles = (event) => event.dataTransfer.types.includes("Files");
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!carriesFiles(event)) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") take(event.dataTransfer.files[0]);
  });
}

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
  download.hidden = true;
  fill(byId("model-answer"), el("p.hint", "Inferring the shapes…"));
  return panel.run(async (show) => {
    const { text, isJson } = await send("POST", `v1/graphs/infer?${query}`, model);
    show(() => {
      fill(byId("model-answer"), isJson && impossibleModelCard(parseExactly(text)));
      fill(byId("model-report"), !isJson && reportFrame(text));
      if (!isJson) offerDownload(text);
    });
  });
}

function reportFrame(html) {
  return withAttributes(el("iframe"), { sandbox: "allow-scripts", title: `Report on ${model.name}`, srcdoc: html });
}

function offerDownload(html) {
  URL.revokeObjectURL(download.href);
  download.href = URL.createObjectURL(new Blob([html], { type: "text/html" }));
  download.download = `${model.name.replace(/\.onnx$/i, "")}.html`;
  download.hidden = false;
}
