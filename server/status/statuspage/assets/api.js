// Calls the HTTP API. Paths are relative, so the page works behind a proxy's prefix.
// No request stays open: over HTTP/1.1, all of a browser's tabs share six connections to a server.
export const tablePath = (name) => `v1/tables/${encodeURIComponent(name)}`;

// Servers behind one proxy share an origin, and must not be sent each other's tokens.
const tokenKey = `token ${location.pathname}`;

export const token = {
  get: () => sessionStorage.getItem(tokenKey),
  set: (value) => sessionStorage.setItem(tokenKey, value),
  forget: () => sessionStorage.removeItem(tokenKey),
};

const retryAfter = 3000;

// A Failure has a status if there was an answer, and a reason if that was feedd's.
class Failure extends Error {
  constructor(message, status, reason) {
    super(message);
    Object.assign(this, { status, reason, time: performance.now() });
  }

  get isDue() { return performance.now() - this.time > retryAfter; }
}

async function call(method, path, signal, timeout, reviver) {
  const headers = token.get() ? { Authorization: `Bearer ${token.get()}` } : {};
  let response, body;
  try {
    response = await fetch(path, { method, headers, signal: AbortSignal.any([signal, AbortSignal.timeout(timeout)]) });
    body = JSON.parse(await response.text(), reviver);
  } catch (error) {
    if (error.name !== "SyntaxError") throw new Failure("The server does not answer.");
  }
  if (response.ok && body) return body;
  throw new Failure(body?.error ?? `Something other than feedd answers, with status ${response.status}.`, response.status, body?.reason);
}

export const get = (path, signal) => call("GET", path, signal, 15_000);

export const post = (path, signal) => call("POST", path, signal, 15_000);

// A number keeps the digits that it came with: a long would be rounded.
export class Digits {
  constructor(text) { this.text = text; }
}

const keepDigits = (_, value, context) => (typeof value === "number" && context && context.source !== String(value) ? new Digits(context.source) : value);

export const preview = (name, query, signal) => call("GET", `${tablePath(name)}/preview?${new URLSearchParams(query)}`, signal, 120_000, keepDigits);

// rangeOf is the query for exactly one step.
export function rangeOf(step) {
  const range = { from: step.from_snapshot_id ?? "current", to: step.snapshot_id };
  return step.kind === "commit" || !step.from_snapshot_id ? range : { ...range, net: true };
}
