// A table's steps, newest first, each with a bar of its inserts, updates and deletes.
import { get, tablePath } from "./api.js";
import { clock, el, number, problem, show, span } from "./dom.js";

const pageSize = 25;
const mostSteps = 1000;
export const marks = { insert: "+", update: "~", delete: "−" };

// stepQuery asks for exactly one step of the timeline.
export function stepQuery(step) {
  const query = { from: step.from_snapshot_id ?? "current", to: step.snapshot_id };
  return new URLSearchParams(step.kind === "commit" || !step.from_snapshot_id ? query : { ...query, net: true }).toString();
}

export function timeline(name, signal, onChoose) {
  const sizes = new Map();
  const list = el("ol", { id: "timeline" });
  const older = el("button", { hidden: true, onclick: () => { limit = Math.min(mostSteps, limit + pageSize); refresh(); } }, "Older");
  let steps = [], limit = pageSize, chosen, busy = false;

  async function refresh() {
    if (busy) return;
    busy = true;
    try {
      steps = (await get(`${tablePath(name)}/timeline?limit=${limit}`, signal)).steps;
      older.hidden = steps.length < limit || limit === mostSteps;
      if (!chosen && steps.length) choose(steps[0], false);
      draw();
      await measure();
    } catch (error) {
      show(list, problem(error.message));
    }
    busy = false;
  }

  // Each count is a diff, so they are asked for one at a time, and once.
  async function measure() {
    const shown = new Set(steps.map(stepQuery));
    for (const query of sizes.keys()) if (!shown.has(query)) sizes.delete(query);
    for (const query of shown) {
      if (sizes.has(query) || signal.aborted) continue;
      sizes.set(query, await get(`${tablePath(name)}/preview?limit=0&${query}`, signal).catch((error) => ({ error: error.message })));
      draw();
    }
  }

  function choose(step, byUser) {
    chosen = stepQuery(step);
    onChoose(step, byUser);
    draw();
  }

  function draw() {
    const largest = Math.max(1, ...[...sizes.values()].map(({ counts }) => (counts ? total(counts) : 0)));
    show(list, steps.map((step) => el("li", { className: step.undone ? `${step.kind} undone` : step.kind },
      el("button", { ariaCurrent: String(stepQuery(step) === chosen), title: `Snapshot ${step.snapshot_id}`, onclick: () => choose(step, true) },
        span("what", step.kind === "rollback" ? "↩ rollback" : step.kind === "net" ? "net step" : step.operation || step.kind),
        span("dim", step.undone ? "undone · " : "", clock(step.time)),
        ...size(sizes.get(stepQuery(step)), largest)))));
  }
  return { element: el("section", {}, el("h2", {}, "Commits"), list, older), refresh };
}

const total = (counts) => counts.inserts + counts.updates + counts.deletes;

function size(measured, largest) {
  if (!measured?.counts) {
    const text = measured?.error ? "cannot be read" : measured && `up to ${number(measured.at_most_rows)} rows`;
    return [span("meter"), span("counts dim", text || "…")];
  }
  const ops = Object.keys(marks).filter((op) => measured.counts[`${op}s`]);
  // A root scale keeps a commit of three rows visible beside one of a million.
  const width = 100 * Math.sqrt(total(measured.counts) / largest);
  const parts = ops.map((op) => {
    const part = span(op);
    part.style.width = `${(width * measured.counts[`${op}s`]) / total(measured.counts)}%`;
    return part;
  });
  const counts = ops.map((op) => span(op, ` ${marks[op]}${number(measured.counts[`${op}s`])}`));
  return [span("meter", parts), span("counts", ops.length ? counts : span("dim", "no rows changed"))];
}
