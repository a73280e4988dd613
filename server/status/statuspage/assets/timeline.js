// A table's steps, newest first, each with a bar of its inserts, updates and deletes.
import { linkToStep } from "./address.js";
import { get, preview, rangeOf, tablePath } from "./api.js";
import { clock, countsOf, marks, number, problem, remark, span, total } from "./parts.js";
import { h } from "./preact.js";
import { redraw, singly } from "./screen.js";
import { asRead, nameOf, nothingIn } from "./step.js";

const pageSize = 25, mostSteps = 1000;

// onNewest gets the newest step, once.
export function timeline(name, signal, onNewest) {
  let steps = [], sizes = new Map(), limit = pageSize, failure, list;

  const fetchSteps = async () => (await get(`${tablePath(name)}/timeline?limit=${limit}`, signal)).steps.map((step) => ({ ...step, link: linkToStep(name, step) }));
  const hasOlder = (shown) => shown.length === limit && limit < mostSteps;
  const lengthen = () => { limit = Math.min(mostSteps, limit + pageSize); };
  const isInUse = () => list && (list.scrollTop > 0 || list.contains(document.activeElement));

  const refresh = singly(async () => {
    try {
      let fresh = await fetchSteps();
      // New commits must not push out the ones that the viewer is at.
      if (isInUse() && hasOlder(fresh) && !fresh.some((step) => step.link === steps.at(-1)?.link)) {
        lengthen();
        fresh = await fetchSteps();
      }
      if (!steps.length && fresh.length) onNewest(fresh[0]);
      [steps, failure] = [fresh, undefined];
      sizes = new Map(steps.map((step) => [step.link, sizes.get(step.link)]));
      measure();
    } catch (error) {
      failure = error;
    }
  });

  // Each count is a diff, so they are asked for one at a time, and again only after a failure.
  const measure = singly(async () => {
    for (const step of steps) {
      const known = sizes.get(step.link);
      if (signal.aborted || (known && !known.failure?.isDue)) continue;
      const size = await preview(name, { limit: 0, ...rangeOf(step) }, signal).catch((error) => ({ failure: error }));
      sizes.set(step.link, size);
      redraw();
    }
  });

  function update(table) {
    if (table.snapshot_id) refresh();
    else [steps, failure] = [[], undefined];
  }

  function draw(chosen, table) {
    // A backfill is the whole table, and would dwarf the commits.
    const largest = Math.max(1, ...steps.map((step) => (step.from_snapshot_id && sizes.get(step.link)?.counts ? total(sizes.get(step.link).counts) : 0)));
    const known = steps.map((step) => asRead(step, sizes.get(step.link)));
    const items = known.map((step) => h("li", { key: step.link + step.time, class: step.undone ? `${step.kind} undone` : step.kind },
      h("a", { href: step.link, "aria-current": step.link === chosen, title: `Snapshot ${step.snapshot_id}` },
        span("what", nameOf(step)),
        span("dim", step.undone && "undone · ", clock(step.time)),
        sizeOf(sizes.get(step.link), largest, table))));
    return h("section", {}, h("h2", {}, "Commits ", span("dim", "(times in UTC)")),
      failure?.reason && failure.message !== table.error?.message && problem(failure.message),
      !table.snapshot_id && !table.error && remark("There is none yet."),
      h("ol", { id: "timeline", class: "newest-first", ref: (element) => { list = element ?? list; } }, items,
        // It scrolls with the list, and so comes after the last commit and not after one that is cut off.
        steps.length >= pageSize && h("li", { key: "older" },
          h("button", { "aria-disabled": !hasOlder(steps), onClick: () => { lengthen(); refresh(); } }, "Older"))));
  }

  return { update, draw, newest: () => steps[0] };
}

function sizeOf(size, largest, table) {
  if (!size?.counts) {
    const text = size?.failure ? "cannot be read" : size && `up to ${number(size.at_most_rows)} rows`;
    return [span("meter"), span("counts dim", text ?? "…")];
  }
  const all = total(size.counts);
  // A root scale keeps a commit of three rows visible beside one of a million.
  const width = 100 * Math.sqrt(Math.min(1, all / largest));
  const bars = Object.keys(marks).map((op) => size.counts[`${op}s`] > 0 && h("span", { class: op, style: { width: `${(width * size.counts[`${op}s`]) / all}%` } }));
  return [span("meter", bars), span("counts", all ? countsOf(size.counts) : span("dim", nothingIn(table)))];
}
