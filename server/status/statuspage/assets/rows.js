// The rows of one step, or of the live tail, with the cells that an update changed.
import { Digits, events, getRows, pause, tablePath } from "./api.js";
import { cell, el, grid, number, plural, problem, show, span } from "./dom.js";
import { marks, stepQuery } from "./timeline.js";

const mostRows = 200;
const mostCharacters = 300;

export function rowsPanel(name, pageSignal) {
  const [title, body] = [el("h2", {}, "Rows"), el("div", { id: "rows" })];
  const live = el("button", { ariaPressed: "false", onclick: () => (live.ariaPressed === "true" ? begin(title.textContent, false) : tail()) }, "Live tail");
  let current = new AbortController();

  function begin(heading, tailing) {
    current.abort();
    current = new AbortController();
    title.textContent = heading;
    live.ariaPressed = String(tailing);
    return AbortSignal.any([pageSignal, current.signal]);
  }

  async function showStep(step, byUser = true) {
    if (!byUser && live.ariaPressed === "true") return;
    const signal = begin(`${step.kind === "rollback" ? "Rollback to snapshot" : "Snapshot"} ${step.snapshot_id}`, false);
    show(body, el("p", { className: "dim" }, "Reading…"));
    try {
      const { schema, rows, counts, at_most_rows: most } = await getRows(`${tablePath(name)}/preview?limit=${mostRows}&${stepQuery(step)}`, signal);
      const all = counts && counts.inserts + counts.updates + counts.deletes;
      show(body, rows.length > 0 && rowGrid(schema.fields.map((field) => field.name), rows), el("p", { className: "dim" },
        all === 0 ? "No rows changed." : all !== rows.length && `The first ${plural(rows.length, "row")} of ${counts ? number(all) : `at most ${number(most)}`}.`));
    } catch (error) {
      if (!signal.aborted) show(body, problem(error.message));
    }
  }

  async function tail() {
    const signal = begin("Live tail, newest first", true);
    let rows = [], lastID;
    const draw = () => show(body, rows.length
      ? rowGrid(Object.keys(rows[0].after ?? rows[0].before), rows)
      : el("p", { className: "dim" }, "Waiting for the next commit…"));
    for (; !signal.aborted; await pause(2000)) {
      try {
        for await (const batch of events(`${tablePath(name)}/events?from=latest`, signal, lastID)) {
          const failure = batch.find(({ event }) => event === "failure");
          if (failure) throw new Error(failure.data.error);
          lastID = batch.at(-1)?.id ?? lastID;
          rows = [...batch.map(({ data }) => data).filter(({ op }) => op in marks).reverse(), ...rows].slice(0, mostRows);
          draw();
        }
      } catch (error) {
        if (!signal.aborted) show(body, problem(error.message));
      }
    }
  }
  return { element: el("section", {}, el("div", { className: "bar" }, title, live), body), showStep };
}

function rowGrid(columns, rows) {
  return grid(["", ...columns], rows.map((row) => el("tr", { className: row.op },
    el("td", { className: "mark", title: row.op }, marks[row.op]),
    columns.map((column) => {
      const [before, after] = [row.before, row.after].map((image) => (image && Object.hasOwn(image, column) ? image[column] : null));
      return row.op === "update" && spell(before) !== spell(after)
        ? cell("changed", el("del", {}, value(before)), " ", el("ins", {}, value(after)))
        : cell("", value(row.op === "delete" ? before : after));
    }))));
}

function value(content) {
  if (content === null) return span("null", "null");
  const text = typeof content === "string" ? content : spell(content);
  return el("bdi", {}, text.length > mostCharacters ? `${text.slice(0, mostCharacters)}…` : text);
}

function spell(content) {
  if (content instanceof Digits) return content.text;
  if (Array.isArray(content)) return `[${content.map(spell).join(", ")}]`;
  if (content === null || typeof content !== "object") return JSON.stringify(content);
  return `{${Object.entries(content).map(([key, member]) => `${JSON.stringify(key)}: ${spell(member)}`).join(", ")}}`;
}
