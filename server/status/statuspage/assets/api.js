// Calls the HTTP API. Paths are relative, so the page works behind a proxy's prefix.
export const tablePath = (name) => `v1/tables/${encodeURIComponent(name)}`;

// A number keeps the digits that it came with: a long would be rounded.
export class Digits {
  constructor(text) { this.text = text; }
}

const parseExactly = (text) => JSON.parse(text, (_, value, context) => (
  typeof value === "number" && context && context.source !== String(value) ? new Digits(context.source) : value));

async function call(path, signal, options = {}) {
  const token = sessionStorage.getItem("token");
  const headers = { ...options.headers, ...(token && { Authorization: `Bearer ${token}` }) };
  const response = await fetch(path, { ...options, headers, signal });
  if (response.ok) return response;
  const failure = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(failure.error), { status: response.status });
}

export const get = async (path, signal) => (await call(path, signal)).json();

export const getRows = async (path, signal) => parseExactly(await (await call(path, signal)).text());

export const post = (path) => call(path, undefined, { method: "POST" });

// EventSource cannot send a token, so the stream is read by hand.
export async function* events(path, signal, lastID) {
  const response = await call(path, signal, { headers: lastID ? { "Last-Event-ID": lastID } : {} });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; !(chunk = await reader.read()).done;) {
    const blocks = (rest + chunk.value).split("\n\n");
    rest = blocks.pop();
    yield blocks.map(parseEvent).filter((event) => event.data);
  }
}

function parseEvent(block) {
  const fields = Object.fromEntries(block.split("\n").map((line) => [line.split(":", 1)[0], line.slice(line.indexOf(":") + 2)]));
  return { ...fields, data: fields.data && parseExactly(fields.data) };
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
