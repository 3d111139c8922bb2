// Calls to the service. Paths are relative, so the page also works under a proxy's prefix.

const TOKEN_KEY = "dimsolve-token";

/** A refusal by the service, with the members of its problem document. */
export class Problem extends Error {
  constructor(document) {
    super(document.detail);
    Object.assign(this, { code: document.code, opIndex: document.op_index, column: document.column });
  }
}

export function setToken(typed) {
  sessionStorage.setItem(TOKEN_KEY, typed.trim().replace(/^Bearer\s+/i, ""));
}

export const hasToken = () => Boolean(sessionStorage.getItem(TOKEN_KEY));

/** Whether the service refuses the token. Any other trouble is left to the next request to report. */
export async function tokenIsRefused() {
  return call("POST", "v1/solve", { ops: [] }).then(() => false, (problem) => problem.code === "unauthorized");
}

function authorization() {
  const token = sessionStorage.getItem(TOKEN_KEY);
  // A header is a string of bytes, and the service reads a token as UTF-8.
  return token ? { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}` } : {};
}

/** JSON in which an integer too large for a Number becomes a BigInt. */
export function parseExactly(text) {
  return JSON.parse(text, (_, value, context) => {
    if (typeof value !== "number" || Number.isSafeInteger(value)) return value;
    if (!context) throw new Error("the reply has an integer that this browser would round; a newer one can show it");
    return BigInt(context.source);
  });
}

/** The reply's text and whether it is JSON. Throws a Problem for any status but success. */
export async function send(method, path, body) {
  let response, text;
  try {
    // `keepalive` lets a scratch context be deleted even while the tab closes.
    response = await fetch(path, { method, body, headers: authorization(), keepalive: method === "DELETE" });
    text = await response.text();
  } catch {
    throw new Problem({ detail: "the service did not answer" });
  }
  const isJson = /json/.test(response.headers.get("Content-Type"));
  if (response.ok) return { text, isJson };
  throw new Problem(isJson ? parseExactly(text) : { detail: `the service answered with status ${response.status}` });
}

async function call(method, path, body) {
  return parseExactly((await send(method, path, body && JSON.stringify(body))).text);
}

const pathOf = (id) => `v1/contexts/${encodeURIComponent(id)}`;

export const createContext = (fields) => call("POST", "v1/contexts", fields);
export const describeContext = (id) => call("GET", pathOf(id));
export const deleteContext = (id) => send("DELETE", pathOf(id));
export const runOps = async (id, ops) => (await call("POST", `${pathOf(id)}/ops`, { ops })).results;
