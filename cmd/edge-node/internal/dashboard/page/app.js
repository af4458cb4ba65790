// Holds the token, asks the node for data, and says how that is going.

import { draw } from "./board.js";
import { update } from "./dom.js";
import { clock } from "./format.js";
import { History } from "./history.js";

const INTERVAL_MS = 1000, PATIENCE_MS = 5000, TOKEN_KEY = "foreshore-token";
const STATES = {
  connecting: "Connecting", live: "Live", paused: "Paused", stopping: "Stopping",
  unreachable: "Unreachable", locked: "Locked", refused: "Wrong token",
};

const byID = (id) => document.getElementById(id);
const samples = new History();
let token, data, heardAt, isPaused = false, polling = new AbortController();

// The token is kept for this tab alone, so that it can be reloaded. A browser may forbid even that.
function stored(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

// tokenInLink also takes it out of the address bar, where it would be copied or seen.
function tokenInLink() {
  const written = location.hash.match(/^#token=(.*)/)?.[1];
  if (written === undefined) return null;
  history.replaceState(null, "", location.pathname);
  try {
    return decodeURIComponent(written);
  } catch {
    return written;
  }
}

function show(state, outage) {
  const isLocked = state === "locked" || state === "refused";
  document.body.dataset.state = state;
  update(byID("state"), STATES[state]);
  update(byID("outage"), outage);
  byID("outage").hidden = !outage;
  byID("login").hidden = !isLocked;
  byID("refusal").hidden = state !== "refused";
  byID("board").hidden = byID("controls").hidden = isLocked || !data;
  if (isLocked) byID("token").focus();
}

function redraw() {
  if (data) draw(data, samples.view(data.now, Number(document.querySelector("#range :checked").value)));
}

// ask returns null if the token is refused.
async function ask(signal) {
  if (!/^[!-~]+$/.test(token)) return null; // no token looks so, and no header could carry it
  const response = await fetch(`data?after=${samples.last}`, {
    headers: { Authorization: `Bearer ${token}` }, redirect: "error", signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]),
  });
  if (response.status === 401) return null;
  if (!response.ok) throw new Error(`The node answers with status ${response.status}.`, { cause: "status" });
  return response.json();
}

async function poll(signal) {
  if (signal.aborted) return;
  const answer = await ask(signal).catch((error) => error);
  if (signal.aborted) return;
  if (!answer) {
    token = data = null;
    stored((storage) => storage.removeItem(TOKEN_KEY));
    return show("refused");
  }
  setTimeout(poll, INTERVAL_MS, signal);
  if (answer instanceof Error) {
    const age = data ? ` What you see is from ${clock(heardAt)}.` : "";
    return show("unreachable", `${answer.cause === "status" ? answer.message : "The node does not answer."}${age} The page keeps trying.`);
  }
  data = answer;
  heardAt = Date.now();
  samples.add(data);
  show(data.stopping ? "stopping" : "live");
  redraw();
}

// A tab that nobody sees costs the node nothing, and catches up from the node's history.
function restart() {
  polling.abort();
  polling = new AbortController();
  if (!token) return;
  if (isPaused && data) show("paused");
  else if (!document.hidden || !data) poll(polling.signal);
}

function open(given) {
  token = given?.trim();
  if (!token) return show("locked");
  stored((storage) => storage.setItem(TOKEN_KEY, token));
  show("connecting");
  pause(false);
}

function pause(now) {
  isPaused = now;
  update(byID("pause"), isPaused ? "Resume" : "Pause");
  restart();
}

byID("login").addEventListener("submit", (event) => {
  event.preventDefault();
  open(byID("token").value);
  byID("token").value = "";
});
byID("pause").addEventListener("click", () => pause(!isPaused));
byID("range").addEventListener("change", redraw);
document.addEventListener("visibilitychange", restart);
addEventListener("hashchange", () => open(tokenInLink() ?? token));
open(tokenInLink() ?? stored((storage) => storage.getItem(TOKEN_KEY)));
