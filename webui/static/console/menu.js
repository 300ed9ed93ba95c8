// On a phone the navigation is folded away behind one button.

const button = document.getElementById("menu-button");

button.addEventListener("click", () => (button.ariaExpanded = button.ariaExpanded !== "true"));

document.addEventListener("keydown", ({ key, target }) => {
  if (key !== "Escape" || !target.closest(".sidebar")) return;
  const switcher = target.closest("#switcher[open]");
  if (switcher) {
    switcher.open = false;
    switcher.querySelector("summary").focus();
  } else if (button.ariaExpanded === "true") {
    button.ariaExpanded = false;
    button.focus();
  }
});
