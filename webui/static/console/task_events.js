// The task form's buttons that add an event. Each selects the part that is to be typed over.

document.addEventListener("click", ({ target }) => {
  const line = target.closest("[data-add-event]")?.dataset.addEvent;
  if (!line) return;
  const field = document.getElementById("field-on");
  const before = field.value.trim() ? `${field.value.trimEnd()}\n` : "";
  field.value = `${before}${line}\n`;
  field.rows = Math.max(field.rows, field.value.split("\n").length);
  field.focus();
  const blank = /[A-Z]+/.exec(line);
  const start = before.length + (blank?.index ?? line.length);
  field.setSelectionRange(start, start + (blank?.[0].length ?? 0));
  field.dispatchEvent(new Event("input", { bubbles: true }));
});
