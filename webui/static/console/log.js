// The log on a run's page: its controls, and what it says of itself.

import { LogReader } from "./log_reader.js";

const STATUS = {
  connecting: "Connecting…",
  live: "Live",
  pending: "Waiting for the rest of the output from its node",
  complete: "Complete",
  outage: "The database is not answering. Waiting for it…",
  lost: "Disconnected. Reconnecting…",
};
const TYPING_PAUSE = 250;
const LAST_LINE = 2 ** 31 - 1;
const LINES_ABOVE_A_MARK = 4;

const part = (name) => document.getElementById(`log-${name}`);
const frame = document.getElementById("log");
const controls = part("controls");
const { text, stream, thread, line } = controls.elements;
const slider = part("slider");
const count = new Intl.NumberFormat("en");

let socket;
let reader;
let typingTimer;
let lineToReveal = null;

function filter() {
  return { text: text.value.toWellFormed(), stream: stream.value, thread: thread.value.toWellFormed() };
}

function isFiltered() {
  return Object.values(filter()).some(Boolean);
}

function say(element, words) {
  if (element.textContent !== words) element.textContent = words;
}

function describeView() {
  const { view, lines } = reader;
  const all = `${count.format(lines)} line${lines === 1 ? "" : "s"}`;
  if (!isFiltered()) return lines ? all : "";
  if (reader.isBusy) return `Searching ${all}…`;
  const matches = new Set(view.rows.map((row) => row.line)).size;
  if (view.hasStart && view.hasEnd) return `${count.format(matches)} of ${all} match${matches === 1 ? "es" : ""}`;
  return `At least ${count.format(matches)} of ${all} match. Scroll for more`;
}

function describeEmptiness() {
  if (reader.view.rows.length || reader.isBusy) return "";
  if (isFiltered() && reader.lines) return "No line matches.";
  return reader.state === "complete" ? "No output." : "No output yet.";
}

function refresh() {
  const { view, lines, threads } = reader;
  if (lineToReveal && view.start) reveal();
  say(part("status"), STATUS[reader.state]);
  say(part("count"), describeView());
  say(part("empty"), describeEmptiness());
  part("follow").hidden = reader.isFollowing || (reader.state === "complete" && view.hasEnd && view.spaceBelow < 24);
  say(part("follow").lastChild, reader.state === "complete" ? "End" : "Follow");
  frame.style.setProperty("--digits", String(lines).length);
  slider.hidden = view.hasStart && view.hasEnd;
  slider.max = lines;
  if (view.start && !slider.matches(":active")) slider.value = reader.isFollowing ? lines : view.topRow?.line;
  if (threads.size !== part("threads").children.length) {
    part("threads").replaceChildren(...[...threads].sort().map((name) => new Option(name)));
  }
}

// Once the lines before a marked one have come, a few of them are shown too.
function reveal() {
  const { rows, hasStart } = reader.view;
  const index = rows.findIndex((row) => row.line === lineToReveal);
  if (index === 0 && !hasStart) return;
  if (index >= 0) {
    const above = rows[Math.max(0, index - LINES_ABOVE_A_MARK)].element.offsetTop;
    frame.scrollTop = Math.max(above, rows[index].element.offsetTop - frame.clientHeight / 3);
  }
  lineToReveal = null;
}

function goToLine(number) {
  text.value = stream.value = thread.value = "";
  const wanted = Math.min(Math.max(1, number), LAST_LINE);
  reader.showLine(wanted, { filter: filter(), mark: true });
  lineToReveal = wanted;
}

function goToLinkedLine() {
  const number = location.hash.match(/^#L(\d+)$/)?.[1];
  if (!number || !reader) return false;
  goToLine(Number(number));
  frame.closest(".card").scrollIntoView({ block: "nearest" });
  return true;
}

function applyFilter() {
  clearTimeout(typingTimer);
  if (text.value) reader?.showLine(1, { filter: filter() });
  else reader?.showEnd(filter());
}

// The page names the attempt to show, and names another when a retry starts or a step is chosen.
function followSource() {
  const source = part("source").dataset;
  if (source.socket === socket) return;
  const isFirst = socket === undefined;
  socket = source.socket;
  reader?.close();
  frame.replaceChildren();
  part("body").hidden = !socket;
  for (const name of ["status", "count"]) say(part(name), "");
  reader = socket ? new LogReader(frame, source, refresh) : null;
  if (!(isFirst && goToLinkedLine())) applyFilter();
}

frame.addEventListener("scroll", () => reader?.look());
new ResizeObserver(() => reader?.look()).observe(frame);

frame.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.replaceState(null, "", link.href);
  if (isFiltered()) goToLine(Number(link.dataset.line));
  else reader.markLine(Number(link.dataset.line));
});

frame.addEventListener("keydown", (event) => {
  if (event.key === "Home") reader.showLine(1);
  else if (event.key === "End") reader.showEnd();
  else return;
  event.preventDefault();
});

controls.addEventListener("input", ({ target }) => {
  if (target === line) return;
  clearTimeout(typingTimer);
  typingTimer = setTimeout(applyFilter, target === stream ? 0 : TYPING_PAUSE);
});

controls.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.target !== line || !(line.valueAsNumber >= 1)) return;
  history.replaceState(null, "", `${part("source").dataset.link}#L${Math.floor(line.valueAsNumber)}`);
  goToLinkedLine();
});

slider.addEventListener("input", () => {
  if (slider.value === slider.max) reader.showEnd();
  else reader.showLine(slider.valueAsNumber);
});

part("follow").addEventListener("click", () => {
  reader.showEnd();
  frame.focus({ preventScroll: true });
});

window.addEventListener("hashchange", goToLinkedLine);
document.addEventListener("htmx:afterRequest", followSource);
followSource();
