// Keeps a page fresh: it fetches itself when the change token changes, and its live regions are morphed.

import { markOf, morph } from "./morph.js";
import { ChangeSocket } from "./change_socket.js";
import { atOwnShard } from "./shard.js";
import { setServerTime } from "./times.js";

// Some things change with time alone, such as which runs have waited too long.
const IDLE_SECONDS = 30;
// A server that is slow to answer is asked less often, or a crowd of open pages would keep it so.
const PAUSE_PER_SECOND_TAKEN = 20;
const MAX_BACKOFF = 3;
// A page that shows a running duration or a heartbeat has news whether or not the change token changes.
// A run's own page counts its duration itself: see times.js.
const TICKING = "main :is(.badge.running:not([data-run] *), [data-ticking])";

const poller = document.getElementById("poller");
const actionForm = document.getElementById("act");
const offline = document.getElementById("offline");
const run = document.querySelector("main [data-run]")?.dataset.run;
const changes = new ChangeSocket(atOwnShard(poller.dataset.changeSocket + (run ? `?run=${run}` : "")), markStale);

let timer;
let polledAt = Date.now();
let secondsTaken = 0;
let isPolling = false;
let isStale = false;
let pollIsOvertaken = false;
let pointerIsDown = false;
let swappedFor;

function markStale() {
  isStale = true;
  pollLater();
}

// Where no socket gets through, as behind some proxies, this falls back to plain polling.
function pollLater() {
  clearTimeout(timer);
  if (isPolling || document.hidden) return;
  const hurries = isStale || !changes.isConnected || document.querySelector(TICKING);
  const backoff = Math.min(MAX_BACKOFF, PAUSE_PER_SECOND_TAKEN * secondsTaken);
  const pause = Math.max(poller.dataset.seconds, backoff, hurries ? 0 : IDLE_SECONDS) * 1000;
  timer = setTimeout(poll, Math.min(pause, polledAt + pause - Date.now()));
}

function poll() {
  isPolling = true;
  polledAt = Date.now();
  isStale = pollIsOvertaken = false;
  htmx.trigger(poller, "poll");
}

function finishPoll({ xhr, successful }) {
  // What it showed has been deleted, or is no longer this user's to see.
  if (xhr.status === 404 || xhr.status === 403) return location.reload();
  offline.hidden = Boolean(successful);
  isStale ||= !successful;
  isPolling = false;
  secondsTaken = (Date.now() - polledAt) / 1000;
  polledAt = Date.now();
  pollLater();
}

function followVisibility() {
  if (document.hidden) changes.stop();
  else changes.listen();
  markStale();
}

function showFailure(text) {
  const toast = Object.assign(document.createElement("p"), { className: "toast error" });
  toast.textContent = text;
  document.getElementById("toasts").replaceChildren(toast);
}

function whyItFailed(xhr) {
  const { status } = xhr;
  const isExplained = xhr.getResponseHeader("Content-Type")?.startsWith("text/plain");
  if (isExplained && [403, 404, 409].includes(status)) return `${xhr.responseText} Nothing was changed.`;
  if (status === 425) return xhr.responseText;
  if (status === 0) return "The server did not answer. Try again: it will not be done twice.";
  if (status === 403) return "This page has expired, and nothing was changed. Reload it.";
  if (status === 404) return "This has been deleted meanwhile. Nothing was saved.";
  if (status === 413) return "That is too large to send. Nothing was saved.";
  if (status === 503) return "The database is not answering. Try again in a moment.";
  return `The server answered with error ${status}.`;
}

document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.elt === poller) finishPoll(detail);
  else if (detail.successful && detail.elt === actionForm) actionForm.reset();
  // htmx calls an answer that leads to another page neither a success nor a failure.
  else if (detail.requestConfig.verb === "post" && (detail.xhr.status === 0 || detail.xhr.status >= 400)) {
    showFailure(whyItFailed(detail.xhr));
  }
});

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  swappedFor = detail.target;
  // A poll that set out before a button was answered would bring the old state back.
  if (swappedFor === actionForm) pollIsOvertaken = isStale = true;
  if (swappedFor === poller && pollIsOvertaken) detail.shouldSwap = false;
  // A part that fetches itself would take its button away between the press and the release.
  if (pointerIsDown && swappedFor.matches("[hx-trigger^=every]:hover")) detail.shouldSwap = false;
});

document.addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
  const [region, fresh] = [detail.target, detail.fragment.firstElementChild];
  if (region.id === "toasts") return;
  if (region.id === "banners") setServerTime(fresh.dataset.now);
  const focusMark = region.contains(document.activeElement) && markOf(document.activeElement);
  if (focusMark) queueMicrotask(() => refocus(region.id, focusMark));
  // The answer to a form of the page's own replaces what was typed.
  if (swappedFor !== poller && swappedFor !== actionForm) return;

  detail.shouldSwap = false;
  // A button must not turn into another between the press and the release.
  if (swappedFor === poller && pointerIsDown && region.matches(":hover")) return markStale();
  morph(region, fresh);
  htmx.process(region);
  htmx.trigger(region, "htmx:oobAfterSwap", detail);
});

// For a control that was moved, or replaced by its opposite, as Pause is by Resume.
function refocus(regionId, mark) {
  if (document.activeElement !== document.body) return;
  const controls = document.querySelectorAll(`#${regionId} :is(a, button, input, select, textarea)`);
  [...controls].find((control) => markOf(control) === mark)?.focus({ preventScroll: true });
}

actionForm.addEventListener("submit", (event) => {
  if (!event.submitter.hasAttribute("data-in-place")) return;
  event.preventDefault();
  htmx.ajax("POST", event.submitter.formAction, { source: actionForm, swap: "none" }).catch(() => {
    // The htmx:afterRequest listener has told the reader.
  });
});

document.addEventListener("click", ({ target }) => target.closest(".toast")?.remove());
document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape") document.getElementById("toasts").replaceChildren();
});
document.addEventListener("pointerdown", ({ button }) => (pointerIsDown = button === 0));
for (const release of ["pointerup", "pointercancel"]) {
  document.addEventListener(release, () => (pointerIsDown = false));
}
addEventListener("offline", markStale);
document.addEventListener("visibilitychange", followVisibility);
// Until then htmx is not listening, and a poll that is lost would be the last.
document.addEventListener("DOMContentLoaded", followVisibility);
setServerTime(document.getElementById("banners").dataset.now);
