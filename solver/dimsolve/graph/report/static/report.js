"use strict";
// The report: lays out what report/contents.py wrote, and works the figures out again when a size changes.

const TOTALS = [
  { key: "flops", title: "Compute", short: inFlops, unit: "FLOPs" },
  { key: "peak_bytes", title: "Peak activations", short: inBytes, unit: "bytes" },
  { key: "weight_bytes", title: "Weights", short: inBytes, unit: "bytes" },
  { key: "bytes", title: "Bytes moved", short: inBytes, unit: "bytes" },
];

const contents = JSON.parse(byId("contents").textContent);
const fields = new Map(contents.sizes.map(([name, size]) => [name, sizeField(size)]));
const chart = new MemoryChart(byId("chart"), byId("readout"), contents.nodes);
const table = new TensorTable(contents);

showModel();
showCaveats();
followSizes();
if (location.href === "about:srcdoc") fitInFrontPage();

/** The front page's frame is sandboxed, so it has to be told the height that spares it a scroll bar. */
function fitInFrontPage() {
  document.body.classList.add("framed");
  new ResizeObserver(() => parent.postMessage({ height: document.body.offsetHeight }, "*")).observe(document.body);
}

function sizeField(value) {
  const field = withAttributes(el("input"), { value, inputmode: "numeric", autocomplete: "off" });
  field.addEventListener("input", followSizes);
  return field;
}

function showModel() {
  document.title = `${contents.title} · dimsolve`;
  fill(byId("title"), contents.title);
  fill(byId("summary"), `${counted(contents.nodes.length, "node")} · ${counted(contents.tensors.length, "tensor")}`);
  const labels = [...fields].map(([name, field]) => el("label", code(name), field));
  fill(byId("sizes"), labels.length ? labels : el("p.hint", "Every input has a fixed shape."));
  const formula = ({ key, title }) => [el("dt", title), el("dd", code(contents.totals[key].text ?? "unknown"))];
  fill(byId("formulas"), TOTALS.map(formula));
  const tensors = new Map(contents.tensors.map((tensor) => [tensor.name, tensor]));
  for (const side of ["inputs", "outputs"]) {
    const rows = contents[side].map((name) => tensors.get(name) ?? { name, dims: null }).map(signatureRow);
    fill(byId(side), rows.length ? rows : el("li.hint", "None."));
  }
}

function signatureRow(tensor) {
  return el("li", code(tensor.name), el("span.muted", code(`${tensor.dtype ?? ""} `), shapeCode(tensor)));
}

function showCaveats() {
  const { requires, requiresComplete, dataSymbols, dataRequires, exactWhile, unsupported, exact } = contents;
  const complete = requires.length ? "The model runs at every size that meets these." : "The model runs at any size.";
  const partial = requires.length ? "The model may require more than this." : "None is known, but there may be some.";
  const assumed = requires.some((each) => each.assumed) && " Those marked assumed are needed for the shapes to hold.";
  fill(byId("extent"), requiresComplete ? complete : partial, assumed);
  const list = (title, rows) => rows.length > 0 && [el("h2", title), el("ul.rows", rows)];
  fill(
    byId("limits"),
    list("Dims set by the data", dataSymbols.map((each) => row(each.facts.join(" and ") || each.name, each.label))),
    list("Required of the data", dataRequires.map((each) => row(each.fact, each.label))),
    list("Formulas are exact while", exactWhile.map((each) => row(each.fact, each.label))),
    list("Ops with no rule", unsupported.map((each) => row(each.op, each.node))),
  );
  fill(
    byId("caveats"),
    dataSymbols.length > 0 && "A figure marked ≤ depends on the data, and is an upper bound. ",
    !exact && "Control flow makes these figures upper bounds. ",
    unsupported.length > 0 && `${counted(unsupported.length, "node")} with no rule left some figures unknown.`,
  );
}

function followSizes() {
  const sizes = new Map([...fields].map(([name, field]) => [name, readSize(field.value)]));
  const unread = [...sizes.keys()].filter((name) => sizes.get(name) === null);
  const point = new Point(contents.trees, sizes);
  const brokenAmong = (claims) => (unread.length ? [] : claims.filter((claim) => point.breaks(claim.tree)));
  const broken = brokenAmong(contents.requires);
  const faulty = new Set([...unread, ...broken.flatMap((claim) => claim.names)]);
  for (const [name, field] of fields) field.setAttribute("aria-invalid", faulty.has(name));
  fill(
    byId("notices"),
    unread.map((name) => el("p.notice.bad", code(name), " must be a whole number from 0 to 2⁶³ − 1.")),
    broken.map(brokenNotice),
    brokenAmong(contents.exactWhile).map(inexactNotice),
  );
  fill(byId("requires"), contents.requires.map((claim) => requirementRow(claim, broken.includes(claim))));

  const figures = unread.length || broken.length ? NO_FIGURES : new Figures(contents, point);
  fill(byId("totals"), figures !== NO_FIGURES && TOTALS.map((total) => totalTile(total, figures)));
  chart.show(figures);
  table.show(figures);
}

function brokenNotice({ fact, label, assumed }) {
  if (label === "given") return el("p.notice.bad", "These sizes break ", code(fact), ", which was given.");
  const [start, end] = assumed
    ? ["The shapes are not known at these sizes: inference assumed ", [" at ", el("strong", label)]]
    : [["The model cannot run at these sizes: ", el("strong", label), " requires "], ""];
  return el("p.notice.bad", start, code(fact), end, ".");
}

function inexactNotice({ fact, label }) {
  return el("p.notice", "The figures may be off: ", el("strong", label), " is exact only while ", code(fact), ".");
}

function requirementRow({ fact, label, assumed }, isBroken) {
  const item = row(fact, label, assumed && el("span.tag", "assumed"), isBroken && el("span.tag.bad", "broken"));
  item.classList.toggle("clash", isBroken);
  return item;
}

function totalTile({ key, title, short, unit }, figures) {
  const figure = figures.of(contents.totals[key].tree);
  const rounded = el("dd.rounded", written(figure, short));
  const exact = el("dd.exact", written(figure, (value) => `${inFull(value)} ${unit}`, ""));
  return withAttributes(el("div", el("dt", title), rounded, exact), { id: `total-${key}` });
}
