// Keeps a page fresh, without taking a click, a selection or the focus from its reader.

const poller = document.getElementById("poller");
const actionForm = document.getElementById("act");
const offline = document.getElementById("offline");

let timer;
let pointerIsDown = false;
let pollIsOvertaken = false;
let isSwappingPoll = false;

function pollLater() {
  clearTimeout(timer);
  timer = setTimeout(poll, poller.dataset.seconds * 1000);
}

function poll() {
  if (document.hidden) return;
  pollIsOvertaken = false;
  htmx.trigger(poller, "poll");
}

function showFailure(text) {
  const toast = Object.assign(document.createElement("p"), { className: "toast error" });
  toast.textContent = text;
  document.getElementById("toasts").replaceChildren(toast);
}

function whyItFailed(status) {
  if (status === 0) return "The server did not answer. Check whether the change was made.";
  if (status === 403) return "This page has expired, and nothing was changed. Reload it.";
  if (status === 404) return "This has been deleted meanwhile. Nothing was saved.";
  if (status === 413) return "That is too large to send. Nothing was saved.";
  if (status === 503) return "The database is not answering. Try again in a moment.";
  return `The server answered with error ${status}.`;
}

// What tells a control from the others in its region, before and after a swap.
function keyOf(control) {
  return control.dataset.focus ?? control.getAttribute("formaction") ?? control.getAttribute("href");
}

document.addEventListener("htmx:afterRequest", ({ detail: { elt, xhr, successful, requestConfig } }) => {
  if (elt === poller) {
    if (xhr.status === 404) return location.reload(); // What it showed has been deleted.
    offline.hidden = Boolean(successful);
    pollLater();
  } else if (!successful && requestConfig.verb === "post") {
    showFailure(whyItFailed(xhr.status));
  }
});

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  isSwappingPoll = detail.target === poller;
  // A poll that set out before a button was answered would bring the old state back.
  if (detail.target === actionForm) pollIsOvertaken = true;
  if (isSwappingPoll && pollIsOvertaken) detail.shouldSwap = false;
});

document.addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
  const region = detail.target;
  if (region.id === "toasts") return;
  const selection = getSelection();
  const isSelected = !selection.isCollapsed && selection.containsNode(region, true);
  const isPressed = pointerIsDown && region.matches(":hover");
  const isSame = region.innerHTML === detail.fragment.firstElementChild.innerHTML;
  detail.shouldSwap = !isSame && !(isSwappingPoll && (isSelected || isPressed));
  const focusKey = region.contains(document.activeElement) ? keyOf(document.activeElement) : null;
  if (detail.shouldSwap && focusKey) queueMicrotask(() => refocus(region.id, focusKey));
});

function refocus(regionId, key) {
  const controls = document.getElementById(regionId).querySelectorAll("a, button");
  [...controls].find((control) => keyOf(control) === key)?.focus({ preventScroll: true });
}

actionForm.addEventListener("submit", (event) => {
  if (!event.submitter.hasAttribute("data-in-place")) return;
  event.preventDefault();
  htmx.ajax("POST", event.submitter.formAction, { source: actionForm, swap: "none" }).catch(() => {
    // The htmx:afterRequest listener has told the reader.
  });
});

document.addEventListener("click", ({ target }) => target.closest(".toast")?.remove());
document.addEventListener("pointerdown", ({ button }) => (pointerIsDown = button === 0));
for (const release of ["pointerup", "pointercancel"]) {
  document.addEventListener(release, () => (pointerIsDown = false));
}
document.addEventListener("visibilitychange", poll);
// Until then htmx is not listening, and a poll that is lost would be the last.
document.addEventListener("DOMContentLoaded", pollLater);
