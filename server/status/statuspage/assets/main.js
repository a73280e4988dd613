// Chooses the view from the address, keeps it fresh, and says when it is not.
//
// A view has the path of its report and how often to ask for it. It is given each report by update, and each address by go.
import { address } from "./address.js";
import { get, token } from "./api.js";
import { overview } from "./overview.js";
import { clock, problem, span } from "./parts.js";
import { h } from "./preact.js";
import { mount, redraw } from "./screen.js";
import { SignIn } from "./signin.js";
import { tableView } from "./table.js";

const lateAfter = 3000, hiddenEvery = 15_000;

let view, failure, answered, viewing, polling;

function open() {
  viewing?.abort();
  viewing = new AbortController();
  const { table } = address();
  view = table ? tableView(table, viewing.signal, poll) : overview();
  document.title = table ? `${table} · feedd` : "feedd";
  failure = answered = undefined;
  view.go(address());
  poll();
  redraw();
}

// poll asks for a report now, in place of any that is on its way, and then again and again.
async function poll() {
  polling?.abort();
  const { signal } = (polling = new AbortController());
  while (!signal.aborted) {
    await refresh(signal);
    await new Promise((resolve) => setTimeout(resolve, document.hidden ? hiddenEvery : view.every));
  }
}

async function refresh(signal) {
  // A slow answer is still welcome, so the warning does not end the request.
  const late = setTimeout(() => {
    failure ??= { message: "The server does not answer." };
    redraw();
  }, lateAfter);
  const [report, error] = await get(view.path, signal).then((body) => [body], (cause) => [undefined, cause]);
  clearTimeout(late);
  if (signal.aborted) return;
  failure = error;
  if (report) {
    answered = new Date();
    view.update(report);
  }
  redraw();
}

function signOut() {
  token.forget();
  open();
}

function page() {
  const refused = failure?.status === 401 || (failure?.status === 403 && Boolean(token.get()));
  const shown = Boolean(answered) && !refused;
  return [
    h("header", {},
      h("a", { class: "brand", href: "#/" }, "feedd"),
      h("h1", { id: "place", title: shown ? view.origin?.() : "" }, view.name),
      span("about dim", shown && view.about?.()),
      token.get() && h("button", { onClick: signOut }, "Sign out")),
    h("div", { id: "offline", role: "alert" }, failure && !refused && problem(failure.message,
      shown && ` What is shown is from ${clock(answered.toISOString())} UTC.`)),
    refused && h(SignIn, { refusal: failure.message, onToken: open }),
    shown && h("main", { key: view.path, class: failure && "stale" }, view.draw(Boolean(failure))),
  ];
}

addEventListener("hashchange", () => {
  if ((address().table || undefined) !== view.name) return open();
  view.go(address());
  redraw();
});
document.addEventListener("visibilitychange", () => document.hidden || poll());
open();
mount(page);
