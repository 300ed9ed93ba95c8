// Choosing tasks in the list. The choice is kept here, as a refresh may move or replace the rows.

const bar = document.getElementById("chosen-tasks");
const everyMatch = bar.elements.namedItem("all");
const rowBoxes = () => [...document.querySelectorAll("#tasks [name=task]")];
const chosen = new Set();

function show() {
  const boxes = rowBoxes();
  for (const box of boxes) box.checked = chosen.has(box.value);
  const count = boxes.filter((box) => box.checked).length;
  const pageBox = document.querySelector("[data-choose-page]");
  if (pageBox) {
    pageBox.checked = count === boxes.length;
    pageBox.indeterminate = count > 0 && count < boxes.length;
  }
  bar.hidden = count === 0;
  const words = `${everyMatch?.checked ? everyMatch.dataset.count : count} chosen`;
  const status = bar.querySelector("[role=status]");
  if (status.textContent !== words) status.textContent = words;
}

function choose(boxes, isChosen) {
  for (const { value } of boxes) isChosen ? chosen.add(value) : chosen.delete(value);
  if (everyMatch && !isChosen) everyMatch.checked = false;
  show();
}

document.addEventListener("change", ({ target }) => {
  if (target.name === "task") choose([target], target.checked);
  else if (target === everyMatch || "choosePage" in target.dataset) choose(rowBoxes(), target.checked);
});
document.addEventListener("htmx:oobAfterSwap", show);
// Coming back from the confirmation, the browser puts the ticks back itself.
addEventListener("pageshow", () => choose(rowBoxes().filter((box) => box.checked), true));
