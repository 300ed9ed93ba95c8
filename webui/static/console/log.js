// The log on a run's page.

import { LogFeed } from "./log_feed.js";
import { LogView } from "./log_view.js";

const STATUS = {
  live: "Live",
  pending: "Waiting for the rest of the output from its node",
  complete: "Complete",
  outage: "The database is not answering. Waiting for it…",
};

const log = document.getElementById("log");
const status = document.getElementById("log-status");
const cutNotice = document.getElementById("log-cut");
const followButton = document.getElementById("log-follow");

let path = "";
let feed;
let view;

function isAtEnd() {
  return log.scrollHeight - log.scrollTop - log.clientHeight < 24;
}

function scrollToEnd() {
  log.scrollTop = log.scrollHeight;
}

function say(text) {
  if (status.textContent !== text) status.textContent = text;
}

const listener = {
  onAnswer({ chunks, skipped, state }) {
    const wasAtEnd = isAtEnd();
    if (skipped) view = Object.assign(new LogView(log), { isCut: true });
    view.add(chunks);
    cutNotice.hidden = !view.isCut;
    if (wasAtEnd) scrollToEnd();
    say(state === "complete" && view.isEmpty ? "No output" : STATUS[state]);
  },
  onLost: () => say("Disconnected. Reconnecting…"),
  // Once the view is full, more lines would push out the ones that someone is reading.
  wantsMore: () => isAtEnd() || !view.isCut,
};

// The page names the attempt to show, and names another when a retry starts.
function followSource() {
  const named = document.getElementById("log-source").dataset.socket;
  if (named === path) return;
  path = named;
  feed?.close();
  view = new LogView(log);
  cutNotice.hidden = true;
  say("Connecting…");
  feed = new LogFeed(path, listener);
}

log.addEventListener("scroll", () => (followButton.hidden = isAtEnd()));
followButton.addEventListener("click", () => {
  scrollToEnd();
  log.focus({ preventScroll: true });
});
document.addEventListener("htmx:afterRequest", followSource);
followSource();
