// Builds elements. Text always becomes a text node, so no name or value is ever markup.
export function el(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter((child) => child !== null && child !== undefined && child !== false));
  return element;
}

export const span = (className, ...children) => el("span", { className }, ...children);

export const cell = (className, ...children) => el("td", { className }, ...children);

export function grid(headings, rows) {
  const head = el("thead", {}, el("tr", {}, headings.map((text) => el("th", { scope: "col" }, text))));
  return el("div", { className: "scroll" }, el("table", {}, head, el("tbody", {}, rows)));
}

// Replaces a part only if it differs, which keeps the selection and the focus in one that does not.
export function show(parent, ...children) {
  const next = el("div", {}, ...children);
  if (next.innerHTML !== parent.innerHTML) parent.replaceChildren(...next.childNodes);
}

export const badge = (state) => span(`badge ${state}`, state.replace("_", " "));

export const problem = (...children) => el("p", { className: "problem" }, ...children);

export const number = (value) => value.toLocaleString("en-US");

export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export function duration(seconds) {
  for (const [unit, length] of [["d", 86400], ["h", 3600], ["min", 60]]) {
    if (seconds >= 2 * length) return `${Math.floor(seconds / length)} ${unit}`;
  }
  return `${Math.max(0, Math.round(seconds))} s`;
}

export const clock = (time) => time.slice(0, 19).replace("T", " ");

export const lag = (reader) => (reader.lag_commits ? `${plural(reader.lag_commits, "commit")}, ${duration(reader.lag_seconds)}` : "none");
