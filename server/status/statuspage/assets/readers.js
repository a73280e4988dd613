// A table's publisher, sinks, subscriptions, subscribers and NATS consumers.
import { badge, cell, clock, duration, grid, lag, number, plural, remark, span, total, words } from "./parts.js";
import { h } from "./preact.js";

export const waitOf = (reader) => `The NATS stream is full, and waits for ${reader.waiting_for}.`;

export function readers(table) {
  return h("section", { id: "readers" }, h("h2", {}, "Readers"), table.readers.length
    ? grid(["Reader", "State", "Lag", "Rows delivered", "Notes"], table.readers.map(row))
    : remark("Nobody reads this table."));
}

function row(reader) {
  const isConsumer = reader.kind === "consumer";
  return h("tr", {},
    cell("", "name", reader.name, reader.type && span("dim", ` (${reader.type})`)),
    cell("", "", badge(reader.state)),
    cell("Lag", "", reader.pending_messages ? plural(reader.pending_messages, "message") : lag(reader)),
    cell("Rows delivered", "", !isConsumer && (reader.active ? number(total(reader.rows)) : span("dim", "not reading here"))),
    cell("", "note", Object.entries(reader).map(([field, value]) => {
      const note = (notes[field] ?? plainly)(value, field);
      return note && h("div", { key: field }, note);
    })));
}

const shownElsewhere = ["name", "kind", "type", "state", "active", "snapshot_id", "lag_commits", "lag_seconds", "pending_messages", "rows", "error"];

// A field that has no entry here is shown plainly, so the page leaves out nothing that the report has.
const notes = {
  ...Object.fromEntries(shownElsewhere.map((field) => [field, () => false])),
  waiting_for: (whom) => span("warning toned", `Waits for ${whom}`),
  holds_stream: () => span("warning toned", "Holds the stream"),
  unprotected: () => "Unprotected: with AckNone or MaxDeliver, messages may leave before it has applied them",
  expires_in_seconds: (seconds) => `Its position may be lost in ${duration(seconds)}`,
  checked_at: (time) => `Compared with the table at ${clock(time)} UTC`,
  differing_rows: (count) => span("warning toned", `The copy differs in ${plural(count, "row")}`),
  errors: (count) => count > 0 && `${plural(count, "error")} so far`,
  progress: (step) => [
    h("progress", { value: step.rows, max: Math.max(1, step.of_rows) }),
    ` ${step.step}: ${number(step.rows)} of at most ${number(step.of_rows)}`,
    step.left_seconds !== undefined && `, up to ${duration(step.left_seconds)} left`,
  ],
};

function plainly(value, field) {
  if (value === true) return words(field);
  return value !== false && value !== null && `${words(field)}: ${spell(value)}`;
}

function spell(value) {
  if (Array.isArray(value)) return value.map(spell).join("; ");
  if (value === null || typeof value !== "object") return String(value);
  return Object.entries(value).map(([field, member]) => `${words(field)} ${spell(member)}`).join(", ");
}
