// Draws the page. Preact changes only the nodes that differ, which keeps the scroll, the focus and the selection.
// It makes text of every string, so no name or value is ever markup.
import { render } from "./preact.js";

let page, timer, pressed = false;

export function mount(draw) {
  page = draw;
  redraw();
}

export function redraw() {
  timer ??= setTimeout(flush, 20);
}

function flush() {
  timer = undefined;
  // A click is lost if its target moves between the press and the release.
  if (pressed) return;
  const focused = document.activeElement, restorers = [...document.querySelectorAll(".newest-first")].map(holdScroll);
  render(page(), document.querySelector("#page"));
  for (const restore of restorers) restore();
  // A node that is moved, as when rows are sorted again, loses the focus.
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

// holdScroll returns a function that brings back what was in view in a list that has grown at its top.
// Not every browser anchors a scroll by itself, and Chromium does not for the tail.
function holdScroll(list) {
  const offsetOf = (item) => item.getBoundingClientRect().top - list.getBoundingClientRect().top;
  const anchor = list.scrollTop > 0 && [...list.children].find((item) => offsetOf(item) + item.offsetHeight > 0);
  const before = anchor && offsetOf(anchor);
  return () => {
    const moved = anchor?.isConnected && offsetOf(anchor) - before;
    if (moved) list.scrollTop += moved;
  };
}

function release() {
  if (pressed) redraw();
  pressed = false;
}

addEventListener("pointerdown", () => { pressed = true; });
addEventListener("pointermove", (event) => { if (!event.buttons) release(); });
for (const type of ["pointerup", "pointercancel", "contextmenu", "blur"]) addEventListener(type, release);

// singly returns a function that runs a task unless it is running already, and draws the page after it.
export function singly(task) {
  let running = false;
  return async (...parameters) => {
    if (running) return;
    running = true;
    try {
      await task(...parameters);
    } finally {
      running = false;
      redraw();
    }
  };
}
