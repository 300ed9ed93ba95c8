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
let isFollowing = true;
let lastScrollTop = 0;

function isAtEnd() {
  return log.scrollHeight - log.scrollTop - log.clientHeight < 24;
}

function keepAtEnd() {
  if (!isFollowing) return;
  log.scrollTop = log.scrollHeight;
  lastScrollTop = log.scrollTop;
}

// Only scrolling up leaves the end: new lines and a resized window move it too.
function noteScroll() {
  isFollowing = isAtEnd() || (isFollowing && log.scrollTop >= lastScrollTop);
  lastScrollTop = log.scrollTop;
  followButton.hidden = isFollowing;
}

function say(text) {
  if (status.textContent !== text) status.textContent = text;
}

const listener = {
  onAnswer({ chunks, skipped, state }) {
    noteScroll();
    if (skipped) view = Object.assign(new LogView(log), { isCut: true });
    view.add(chunks);
    cutNotice.hidden = !view.isCut;
    keepAtEnd();
    say(state === "complete" && view.isEmpty ? "No output" : STATUS[state]);
  },
  onLost: () => say("Disconnected. Reconnecting…"),
  // Once the view is full, more lines would push out the ones that someone is reading.
  wantsMore: () => isFollowing || !view.isCut,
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

log.addEventListener("scroll", noteScroll);
new ResizeObserver(keepAtEnd).observe(log);
followButton.addEventListener("click", () => {
  isFollowing = true;
  keepAtEnd();
  log.focus({ preventScroll: true });
});
document.addEventListener("htmx:afterRequest", followSource);
followSource();
