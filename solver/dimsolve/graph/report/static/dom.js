"use strict";
// Building elements, for the report and the front page. A string only ever becomes a text node, never markup.

const byId = (id) => document.getElementById(id);

/** Replace an element's children. Lists are flattened; null, undefined, false and "" are left out. */
function fill(parent, ...children) {
  parent.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child !== null && child !== undefined && child !== false && child !== "") parent.append(child);
  }
  return parent;
}

function withAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

/** `el("p.hint", "text")` is a paragraph of the class `hint`. */
function el(selector, ...children) {
  const [name, ...classes] = selector.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  return fill(element, children);
}

const code = (text) => el("code", text);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** A line of a list: a fact or a name, any tags, and a remark such as its label. */
const row = (text, remark, ...tags) => el("li", el("span", code(text), tags), remark && el("span.aside", remark));
