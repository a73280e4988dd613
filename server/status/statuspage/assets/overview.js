// Every table, the worst first.
import { linkTo } from "./address.js";
import { badge, cell, clock, grid, isOwnedElsewhere, lag, number, ownerOf, plural, problem, remark, span, words } from "./parts.js";
import { h } from "./preact.js";
import { waitOf } from "./readers.js";
import { redraw } from "./screen.js";

const states = ["stopped", "retrying", "at_risk", "held", "paused", "behind", "starting", "ok"];

export function overview() {
  let report, filter;

  function search(event) {
    filter = event.target.value;
    history.replaceState(null, "", linkTo({ filter }));
    redraw();
  }

  function draw(stale) {
    const wanted = filter.trim().toLowerCase();
    const tables = report.tables
      .filter((table) => table.name.toLowerCase().includes(wanted) || words(table.state) === wanted)
      .sort((a, b) => states.indexOf(a.state) - states.indexOf(b.state));
    const replicated = report.tables.some(ownerOf), elsewhere = report.tables.filter(isOwnedElsewhere).length;
    const headings = ["Table", "State", "Lag", "Readers", ...(replicated ? ["Owner"] : []), "Last commit (UTC)", "What is wrong, and the way out"];
    return [
      h("div", { class: "bar" },
        h("div", { class: "tally" }, tally(report.tables, stale)),
        h("input", { type: "search", placeholder: "Filter by name or state", "aria-label": "Filter by name or state", value: filter, onInput: search })),
      report.problems.map((one) => problem(one.name && h("b", {}, one.name, ": "), one.message)),
      elsewhere > 0 && remark(`Other replicas own ${plural(elsewhere, "table")}. Only a table's owner sees the errors of its publisher and sinks.`),
      h("section", { id: "tables" }, tables.length
        ? grid(headings, tables.map((table) => row(table, replicated)))
        : remark(report.tables.length ? "No table matches." : "No table is served, or the token is granted none.")),
    ];
  }

  return {
    path: "v1/status",
    every: 2000,
    go: (place) => { filter = place.filter ?? ""; },
    update: (fresh) => { report = fresh; },
    about: () => `${report.version}, up since ${clock(report.started)} UTC`,
    draw,
  };
}

function tally(tables, stale) {
  const counts = stale ? [["unknown", tables.length]] : states.map((state) => [state, tables.filter((table) => table.state === state).length]);
  return counts.map(([state, count]) => count > 0 && span("", h("b", {}, number(count)), " ", badge(state)));
}

function row(table, replicated) {
  const troubled = table.readers.find((reader) => reader.error && reader.kind !== "subscriber");
  const waiting = table.readers.find((reader) => reader.waiting_for);
  const note = table.error?.message ?? (troubled && `${troubled.name}: ${troubled.error.message}`)
    ?? (table.held && "A large step waits to be released or skipped.") ?? (waiting && waitOf(waiting));
  return h("tr", { key: table.name },
    cell("", "name", h("a", { href: linkTo({ table: table.name }) }, table.name)),
    cell("", "", badge(table.state)),
    cell("Lag", table.lag_commits ? "" : "dim", lag(table)),
    cell("Readers", "", number(table.readers.length)),
    replicated && cell("Owner", "", table.owner),
    cell("Last commit (UTC)", "dim", table.committed_at && clock(table.committed_at)),
    cell("", "note", note));
}
