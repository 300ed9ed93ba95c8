// A run's page changes its address in place, when a step, an attempt or a line is chosen.

const poller = document.getElementById("poller");
const here = () => location.pathname + location.search;

document.addEventListener("htmx:configRequest", ({ detail }) => {
  if (detail.elt === poller) detail.path = here();
  if (detail.elt.id === "act") detail.parameters.next = here();
});

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-stay], a[data-step]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.replaceState(null, "", link.getAttribute("href"));
  htmx.trigger(poller, "poll");
  if ("step" in link.dataset) document.getElementById("log-card").scrollIntoView({ block: "nearest" });
});

// A large graph opens at the step whose log is shown.
const chosen = document.querySelector(".graph [aria-current]");
if (chosen) {
  const frame = chosen.closest(".graph-frame");
  const [box, view] = [chosen, frame].map((element) => element.getBoundingClientRect());
  frame.scrollBy(box.x - view.x - (view.width - box.width) / 2, box.y - view.y - (view.height - box.height) / 2);
}
