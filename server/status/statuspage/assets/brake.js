// Pause, resume, release and skip, each with an answer that says what it did.
import { linkToStep } from "./address.js";
import { post, tablePath } from "./api.js";
import { number, plural, problem, warning } from "./parts.js";
import { h } from "./preact.js";
import { redraw } from "./screen.js";

const answerShownFor = 15_000;

export function brake(name, signal, onChange) {
  let answer, busy = false, clearing;

  const done = (text) => h("p", { class: "problem ok" }, text);

  async function act(event, path, outcome) {
    // By the second click of a double click, the button may stand for another step, or for the opposite.
    if (busy || event.detail > 1) return;
    clearTimeout(clearing);
    [busy, answer] = [true, warning("Asking the server…")];
    redraw();
    answer = await post(`${tablePath(name)}/${path}`, signal).then(() => done(outcome), (error) => (
      problem(error.message, !error.status && " It may still act on the request.")));
    if (signal.aborted) return;
    busy = false;
    clearing = setTimeout(() => {
      answer = undefined;
      redraw();
    }, answerShownFor);
    onChange();
    redraw();
  }

  // A button that is really disabled would lose the focus.
  const button = (label, path, outcome) => h("button", { "aria-disabled": busy, onClick: (event) => act(event, path, outcome) }, label);

  const pauseButton = (table) => (table.paused
    ? button("Resume", "resume", "Resumed. Readers go on from where they were.")
    : button("Pause", "pause", "Paused. Every reader of the table waits until you resume it."));

  function hold(held, table) {
    const step = `${held.step} step to snapshot ${held.snapshot_id}`, query = new URLSearchParams({ snapshot_id: held.snapshot_id ?? "" });
    const paused = table.paused ? " The table is paused, so nothing is sent until you resume it." : "";
    const skipped = held.snapshot_id === table.snapshot_id
      ? `No commit follows the ${step} yet, so it stays held. When one does, readers skip to it by one net step.`
      : `Skipped the ${step}. Readers go to the head by one net step.`;
    const link = linkToStep(name, { ...held, kind: held.step });
    return h("div", { key: link, class: "problem warning hold" },
      h("span", {}, `The ${step} is held. It has up to ${plural(held.rows, "row")}, and the limit is ${number(held.limit)}.`),
      h("a", { class: "button", href: link }, "Look"),
      button("Release", `release?${query}`, `Released the ${step}.${paused}`),
      button("Skip ahead", `skip?${query}`, `${skipped} That is held in turn if it is too large.${paused}`));
  }

  const draw = (table) => [(table.held ?? []).map((held) => hold(held, table)), h("div", { id: "answer", role: "status" }, answer)];

  return { pauseButton, draw };
}
