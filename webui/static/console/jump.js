// The box that jumps to a task or a run. Its matches come from webui/pages/dashboards/quick_search.py.

const dialog = document.getElementById("jump");
const box = dialog.querySelector("input");

function open() {
  if (!dialog.open) dialog.showModal();
  box.select();
  htmx.trigger(box, "opened");
}

function isShortcut({ key, ctrlKey, metaKey, altKey, target }) {
  if (ctrlKey || metaKey) return key === "k" && !altKey;
  const isTyping = target.matches("input:not([type=checkbox], [type=radio]), select, textarea");
  return key === "/" && !isTyping && !target.isContentEditable;
}

document.addEventListener("keydown", (event) => {
  if (event.defaultPrevented || !isShortcut(event)) return;
  event.preventDefault();
  open();
});

dialog.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    event.preventDefault();
    const stops = [box, ...dialog.querySelectorAll("a")];
    stops.at((stops.indexOf(document.activeElement) + step) % stops.length).focus();
  } else if (event.key.length === 1 || event.key === "Backspace") {
    box.focus();
  }
});

dialog.addEventListener("click", ({ target }) => target === dialog && dialog.close());
document.getElementById("jump-button").addEventListener("click", open);
