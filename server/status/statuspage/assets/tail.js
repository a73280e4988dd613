// The live tail. It asks for one step at a time, so a commit of a million rows costs it one page of them.
import { preview } from "./api.js";
import { problem, remark, warning } from "./parts.js";
import { h } from "./preact.js";
import { redraw, singly } from "./screen.js";
import { pageRows, stepRows } from "./step.js";

const mostSteps = 100, mostRows = 2000;

// No retry cures these, so the tail starts over with the table's rows.
const refusals = {
  TABLE_REPLACED: "The table is new: it was dropped and created again, or its name now stands for another.",
  LOST_HISTORY: "The snapshot that the tail had reached is gone.",
  BAD_CURSOR: "The table's key, columns or filter have changed.",
  COLUMN_DROPPED: "A column that the tail relied on was dropped.",
};

export function tail(name, signal) {
  let entries = [], added = 0, from = "latest", reached, failure;
  const isAtCursor = () => from !== "latest" && from !== "current";

  function add(entry) {
    let rows = 0;
    entries = [{ ...entry, key: added++ }, ...entries].filter((one, index) => index < mostSteps && (rows += one.size()) <= mostRows);
    redraw();
  }

  // advance says whether there may be more to read.
  async function advance() {
    try {
      const next = await preview(name, { from, to: "latest", limit: pageRows, reset_on_lost_history: false }, signal);
      if (next.step) add(stepRows(name, from === "current" ? { ...next.step, kind: "reset" } : next.step, next, signal));
      [from, reached, failure] = [next.cursor, next.snapshot_id, undefined];
      return Boolean(next.step);
    } catch (error) {
      const refusal = isAtCursor() && refusals[error.reason];
      if (refusal) {
        add({ draw: () => warning(`${refusal} The tail goes on from its rows as they are now.`), size: () => 0 });
        from = "current";
      }
      failure = refusal ? undefined : error;
      return Boolean(refusal);
    }
  }

  const update = singly(async (table) => {
    if (failure && !failure.isDue) return;
    let more = Boolean(failure) || !isAtCursor() || reached !== table.snapshot_id;
    while (more && !signal.aborted) more = await advance() && reached !== table.snapshot_id;
  });

  const draw = (table) => [
    failure && problem(failure.message),
    !failure && !entries.length && remark(isAtCursor() ? "Waiting for the next commit…" : "Starting…"),
    entries.map((entry) => h("article", { key: entry.key }, entry.draw(table))),
  ];

  return { update, draw };
}
