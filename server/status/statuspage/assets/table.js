// One table: its state, timeline, rows and readers.
import { post, tablePath } from "./api.js";
import { badge, cell, duration, el, grid, lag, number, plural, problem, show, span } from "./dom.js";
import { rowsPanel } from "./rows.js";
import { timeline } from "./timeline.js";

export function tableView(name, signal) {
  const [summary, notices, refused, readers] = [el("div", { className: "bar" }), el("div"), el("div"), el("div", { id: "readers" })];
  const rows = rowsPanel(name, signal);
  const steps = timeline(name, signal, rows.showStep);

  const action = (label, path) => el("button", {
    onclick: () => post(`${tablePath(name)}/${path}`).then(() => show(refused), (error) => show(refused, problem(error.message))),
  }, label);

  const hold = (step) => el("p", { className: "problem warning" },
    `The ${step.step} step to snapshot ${step.snapshot_id} is held. It has up to ${plural(step.rows, "row")}, and the limit is ${number(step.limit)}. `,
    el("button", { onclick: () => rows.showStep({ ...step, kind: step.step }) }, "Look"), " ",
    action("Release", `release?snapshot_id=${step.snapshot_id}`), " ", action("Skip ahead", `skip?snapshot_id=${step.snapshot_id}`));

  function update(table) {
    document.querySelector("#place").title = table.origin;
    show(summary,
      span("tally", badge(table.state), span("", "Lag: ", lag(table)), table.owner !== "local" && table.owner && span("dim", `Published by ${table.owner}`)),
      table.paused ? action("Resume", "resume") : action("Pause", "pause"));
    show(notices, table.error && problem(table.error.message), (table.held ?? []).map(hold),
      table.readers.filter((reader) => reader.error).map((reader) => problem(el("b", {}, reader.name, ": "), reader.error.message)));
    show(readers, table.readers.length
      ? grid(["Reader", "State", "Lag", "Position expires in", "Rows delivered", "Step in progress"], table.readers.map(readerRow))
      : el("p", { className: "dim" }, "Nobody reads this table."));
    if (table.snapshot_id) steps.refresh();
  }

  const element = el("div", {}, summary, refused, notices,
    el("div", { className: "columns" }, steps.element, el("div", {}, rows.element, el("section", {}, el("h2", {}, "Readers"), readers))));
  return { element, update };
}

function readerRow(reader) {
  const { inserts, updates, deletes } = reader.rows;
  return el("tr", {},
    cell("", reader.name),
    cell("", badge(reader.state)),
    cell("", reader.pending_messages ? plural(reader.pending_messages, "message") : lag(reader)),
    cell("", reader.expires_in_seconds !== undefined && duration(reader.expires_in_seconds)),
    cell("", reader.active ? number(inserts + updates + deletes) : span("dim", "not reading here")),
    cell("", reader.progress && progress(reader.progress)));
}

const progress = (step) => span("",
  el("progress", { value: step.rows, max: Math.max(1, step.of_rows) }),
  ` ${step.step}: ${number(step.rows)} of at most ${number(step.of_rows)}`,
  step.left_seconds !== undefined && `, up to ${duration(step.left_seconds)} left`);
