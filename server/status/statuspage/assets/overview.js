// Every table, the worst first.
import { badge, cell, clock, el, grid, lag, number, problem, show, span } from "./dom.js";

const states = ["stopped", "retrying", "at_risk", "held", "paused", "behind", "starting", "ok"];

export function overview() {
  let report;
  const [tally, problems, list] = [el("div", { className: "tally" }), el("div"), el("div", { id: "tables" })];
  const search = el("input", { type: "search", placeholder: "Filter by name or state", ariaLabel: "Filter by name or state", oninput: draw });

  function draw() {
    if (!report) return;
    const wanted = search.value.trim().toLowerCase();
    const tables = report.tables
      .filter((table) => table.name.toLowerCase().includes(wanted) || table.state.replace("_", " ") === wanted)
      .sort((a, b) => states.indexOf(a.state) - states.indexOf(b.state));
    show(tally, states.map((state) => {
      const count = report.tables.filter((table) => table.state === state).length;
      return count > 0 && span("", el("b", {}, number(count)), " ", badge(state));
    }));
    show(problems, report.problems.map((one) => problem(one.name && el("b", {}, one.name, ": "), one.message)));
    show(list, tables.length
      ? grid(["Table", "State", "Lag", "Readers", "Last commit (UTC)", "What is wrong, and the way out"], tables.map(row))
      : el("p", { className: "dim" }, "No table matches."));
  }

  function update(fresh) {
    report = fresh;
    document.querySelector("#about").textContent = `${report.version}, up since ${clock(report.started)} UTC`;
    draw();
  }
  return { element: el("div", {}, el("div", { className: "bar" }, tally, search), problems, list), update };
}

function row(table) {
  const troubled = table.readers.find((reader) => reader.error && reader.kind !== "subscriber");
  const note = table.error?.message ?? (troubled && `${troubled.name}: ${troubled.error.message}`)
    ?? (table.held && "A large step waits to be released or skipped.");
  return el("tr", {},
    cell("", el("a", { href: `#/${new URLSearchParams({ table: table.name })}` }, table.name)),
    cell("", badge(table.state)),
    cell(table.lag_commits ? "" : "dim", lag(table)),
    cell("", number(table.readers.length)),
    cell("dim", table.committed_at && clock(table.committed_at)),
    cell("note", note));
}
