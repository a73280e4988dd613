// The small elements and the spellings that all views use.
import { h } from "./preact.js";

export const span = (className, ...children) => h("span", { class: className }, ...children);

export const remark = (...children) => h("p", { class: "dim" }, ...children);

export const problem = (...children) => h("p", { class: "problem" }, ...children);

export const warning = (...children) => h("p", { class: "problem warning" }, ...children);

export const badge = (state) => span(`badge ${state}`, words(state));

// grid takes rows of cells. On a phone a row becomes a card, whose cells show their labels.
export function grid(headings, rows) {
  return h("div", { class: "scroll" }, h("table", {},
    h("thead", {}, h("tr", {}, headings.map((text) => h("th", { scope: "col" }, text)))),
    h("tbody", {}, rows)));
}

export const cell = (label, className, ...children) => h("td", { class: className, "data-label": label }, ...children);

export const words = (name) => name.replaceAll("_", " ");

export const number = (value) => value.toLocaleString("en-US");

export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const total = (counts) => counts.inserts + counts.updates + counts.deletes;

export const marks = { insert: "+", update: "~", delete: "−" };

export const countsOf = (counts) => Object.keys(marks).filter((op) => counts[`${op}s`]).map((op) => span(op, ` ${marks[op]}${number(counts[`${op}s`])}`));

export function duration(seconds) {
  for (const [unit, length] of [["d", 86400], ["h", 3600], ["min", 60]]) {
    if (seconds >= 2 * length) return `${Math.floor(seconds / length)} ${unit}`;
  }
  return `${Math.max(0, Math.round(seconds))} s`;
}

export const clock = (time) => time.slice(0, 19).replace("T", " ");

export const lag = (reader) => (reader.lag_commits ? `${plural(reader.lag_commits, "commit")}, ${duration(reader.lag_seconds)}` : "none");

// A server that runs alone is the owner "local".
export const ownerOf = (table) => table.owner !== "local" && table.owner;

export const isOwnedElsewhere = (table) => Boolean(ownerOf(table)) && !table.owned_here;
