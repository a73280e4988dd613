// Chooses the view from the address, and keeps it fresh.
import { get, pause, tablePath } from "./api.js";
import { overview } from "./overview.js";
import { tableView } from "./table.js";

const refreshEvery = 2000;
const [main, place, offline, login] = ["main", "#place", "#offline", "#login"].map((query) => document.querySelector(query));
let current = new AbortController();

async function open() {
  current.abort();
  const { signal } = (current = new AbortController());
  const name = new URLSearchParams(location.hash.slice(2)).get("table");
  const view = name === null ? overview() : tableView(name, signal);
  document.title = name === null ? "feedd" : `${name} · feedd`;
  place.textContent = name ?? "";
  main.replaceChildren(view.element);
  for (; !signal.aborted; await pause(refreshEvery)) {
    if (!document.hidden) await refresh(view, name === null ? "v1/status" : tablePath(name), signal);
  }
}

async function refresh(view, path, signal) {
  try {
    const status = await get(path, signal);
    offline.hidden = login.hidden = true;
    main.hidden = false;
    view.update(status);
  } catch (error) {
    if (signal.aborted) return;
    main.hidden = error.status === 401;
    login.hidden = error.status !== 401 && error.status !== 403;
    offline.hidden = error.status === 401 && !sessionStorage.getItem("token");
    offline.textContent = error.status ? error.message : "The server does not answer. What is shown may be out of date.";
  }
}

login.addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", login.elements.token.value.trim());
  login.reset();
  open();
});
addEventListener("hashchange", open);
open();
