// Choosing runs in the list. While any is ticked the list stands still, so none slips off the page.

const list = () => document.getElementById("runs");
const runBoxes = () => [...list().querySelectorAll("[name=ids]")];

document.addEventListener("change", ({ target }) => {
  if (!list().contains(target)) return;
  const wholePage = document.getElementById("whole-page");
  const allMatching = document.getElementById("all-matching");
  if (target.name !== "ids") runBoxes().forEach((box) => (box.checked = target.checked));
  const ticked = runBoxes().filter((box) => box.checked).length;
  wholePage.checked = ticked === runBoxes().length;
  wholePage.indeterminate = ticked > 0 && !wholePage.checked;
  if (allMatching && !wholePage.checked) allMatching.checked = false;
});

function standStill(event) {
  if (event.detail.target !== list() || !list().querySelector(":checked")) return;
  event.detail.shouldSwap = false;
  event.stopPropagation(); // Or live.js would morph it.
}

document.addEventListener("htmx:oobBeforeSwap", standStill, { capture: true });
