// One table: its state, timeline, rows, chart and readers.
import { linkTo, linkToStep, stepAt } from "./address.js";
import { tablePath } from "./api.js";
import { brake } from "./brake.js";
import { chart } from "./chart.js";
import { badge, isOwnedElsewhere, lag, ownerOf, problem, remark, span, warning } from "./parts.js";
import { h } from "./preact.js";
import { readers, waitOf } from "./readers.js";
import { chosenStep } from "./step.js";
import { tail } from "./tail.js";
import { timeline } from "./timeline.js";

const preferOwnerFor = 10_000;

export function tableView(name, signal, poll) {
  let table, received, place, steps, first, rows, showing = new AbortController();
  const actions = brake(name, signal, () => {
    received = -Infinity;
    poll();
  });

  // Without a choice, the rows are those of the commit that was the newest when the viewer came to this address.
  const chosen = () => !place.tail && (stepAt(place) || first);

  function showRows() {
    showing.abort();
    showing = new AbortController();
    const until = AbortSignal.any([signal, showing.signal]);
    rows = place.tail ? tail(name, until) : chosen() && chosenStep(name, chosen(), until);
    if (table) rows?.update(table);
  }

  function go(next) {
    place = next;
    first = steps?.newest();
    showRows();
    document.querySelector("#rows")?.scrollTo(0, 0);
    document.querySelector("#rows")?.parentElement.scrollIntoView({ block: "nearest" });
  }

  function onNewest(step) {
    first = step;
    if (!place.tail && !stepAt(place)) showRows();
  }

  function update(fresh) {
    // Behind a load balancer the replicas answer in turn, and the owner knows the most.
    if (table?.owned_here && isOwnedElsewhere(fresh) && fresh.owner === table.owner && performance.now() - received < preferOwnerFor) return;
    const before = table;
    [table, received] = [fresh, performance.now()];
    // What was read under other settings no longer holds.
    if (!before || JSON.stringify(before.view) !== JSON.stringify(table.view)) {
      steps = timeline(name, signal, onNewest);
      if (before) showRows();
    }
    steps.update(table);
    rows?.update(table);
  }

  function draw(stale) {
    const toggleTail = () => { location.hash = linkTo({ table: name, tail: !place.tail }); };
    return [
      h("div", { class: "bar" },
        h("div", { class: "tally" }, badge(stale ? "unknown" : table.state), span("", "Lag: ", lag(table)), ownerOf(table) && span("dim", `Owned by ${table.owner}`)),
        actions.pauseButton(table)),
      h("div", { id: "notices" },
        actions.draw(table),
        table.error && problem(table.error.message),
        table.readers.map((reader) => reader.error && problem(h("b", {}, reader.name, ": "), reader.error.message)),
        table.readers.map((reader) => reader.waiting_for && warning(waitOf(reader))),
        isOwnedElsewhere(table) && remark(`Another replica answers here. Only ${table.owner} sees the errors of this table's publisher and sinks, and counts their rows.`)),
      h("div", { class: "columns" },
        steps.draw(chosen() && linkToStep(name, chosen()), table),
        h("div", {},
          h("section", {},
            h("div", { class: "bar" },
              h("h2", {}, place.tail ? "Live tail, newest first" : "Rows"),
              h("button", { "aria-pressed": Boolean(place.tail), onClick: toggleTail }, "Live tail")),
            table.view && viewOf(table.view),
            h("div", { id: "rows", class: "newest-first", tabIndex: 0 }, rows?.draw(table))),
          chart(table.trend ?? []),
          readers(table))),
    ];
  }

  return { name, path: tablePath(name), every: 1000, go, update, origin: () => table.origin, draw };
}

const viewOf = (view) => h("p", { id: "view" }, Object.entries(view).map(([setting, value]) => (
  span("", span("dim", setting.replaceAll("_", " "), ": "), h("code", {}, [value].flat().join(", "))))));
