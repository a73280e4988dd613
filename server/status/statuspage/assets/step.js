// One step's rows under its own heading and columns, a page at a time.
import { preview, rangeOf } from "./api.js";
import { clock, countsOf, grid, number, plural, problem, remark, span, total } from "./parts.js";
import { h } from "./preact.js";
import { Row } from "./row.js";
import { redraw, singly } from "./screen.js";

export const pageRows = 200;

const names = { rollback: "↩ rollback", reset: "⟲ reset", net: "net step", backfill: "backfill" };

const meanings = {
  rollback: "The table went back to this snapshot. These changes undo the commits after it.",
  reset: "A truncate comes first: every earlier row is gone, and these are all the table's rows.",
  net: "These are the differences between two snapshots, whatever lay between them.",
  backfill: "These are all the rows of this snapshot, and not what its commit changed.",
};

const own = (entries, kind) => Object.hasOwn(entries, kind) && entries[kind];

export const nameOf = (step) => own(names, step.kind) || step.operation || step.kind;

// asRead adds to a step what its preview tells. A rollback is read as a net step, and any step may turn out to be a reset.
export const asRead = (step, read) => ({ ...read?.step, ...step, kind: read?.step?.kind === "reset" ? "reset" : step.kind });

// Under a filter or a choice of columns, a commit may change rows and show none.
export const nothingIn = (table) => (Object.keys(table.view ?? {}).some((setting) => setting !== "branch") ? "no matching changes" : "no rows changed");

// stepRows shows a step that begins with a preview.
export function stepRows(name, step, first, signal) {
  let { rows, counts } = first, reading = false, failure;
  const columns = first.schema?.fields.map((field) => field.name) ?? [];

  const more = singly(async () => {
    [reading, failure] = [true, undefined];
    redraw();
    try {
      // A cursor at both ends asks for the rest of its step.
      const { cursor } = rows.at(-1), next = await preview(name, { from: cursor, to: cursor, limit: pageRows }, signal);
      [rows, counts] = [rows.concat(next.rows), next.counts ?? counts];
    } catch (error) {
      failure = error;
    }
    reading = false;
  });

  function draw(table) {
    const isPart = rows.length > 0 && (!counts || total(counts) > rows.length);
    return [
      h("h3", { class: step.kind },
        span("what", nameOf(step)),
        span("dim", `snapshot ${step.snapshot_id ?? "none"}`),
        // The time is the snapshot's, which a rollback is later than.
        step.time && step.kind !== "rollback" && span("dim", `${clock(step.time)} UTC`),
        counts && span("counts", countsOf(counts))),
      own(meanings, step.kind) && remark(meanings[step.kind]),
      rows.length ? grid(["", ...columns], rows.map((row) => h(Row, { row, columns }))) : remark(`This step has ${nothingIn(table)}.`),
      isPart && remark(`The first ${plural(rows.length, "row")} of ${counts ? number(total(counts)) : `at most ${number(first.at_most_rows)}`}. `,
        h("button", { "aria-disabled": reading, onClick: more }, reading ? "Reading…" : "More rows")),
      failure && problem(failure.message),
    ];
  }

  return { draw, size: () => rows.length };
}

// chosenStep reads a step, and tries again for as long as that fails.
export function chosenStep(name, step, signal) {
  let shown, failure;

  const update = singly(async () => {
    if (shown || (failure && !failure.isDue)) return;
    try {
      const first = await preview(name, { limit: pageRows, ...rangeOf(step) }, signal);
      shown = stepRows(name, asRead(step, first), first, signal);
    } catch (error) {
      failure = error;
    }
  });

  const draw = (table) => (shown ? h("article", {}, shown.draw(table)) : failure ? problem(failure.message) : remark("Reading…"));

  return { update, draw };
}
