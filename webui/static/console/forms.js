// For the forms that upload or edit: dropped files, progress, refusals and unsaved text.

const DISCARD = "The text in the editor is not saved, and will be lost. Go on?";

let hasUnsavedText = false;
let mayDiscard = false;

const fileField = () => document.querySelector("input[type=file][data-max-bytes]");

function refuse(field, why) {
  field.setCustomValidity(why);
  field.reportValidity();
  field.value = "";
  field.addEventListener("blur", () => field.setCustomValidity(""), { once: true });
}

document.addEventListener("change", ({ target }) => {
  if (!target.dataset.maxBytes) return;
  target.setCustomValidity("");
  // The server would refuse it too, but could no longer say so beside the field.
  if (target.files[0]?.size > Number(target.dataset.maxBytes)) refuse(target, target.dataset.tooLarge);
});

// A file may be dropped anywhere. A near miss would else open it, in place of the form.
function showDrag(event, isOver) {
  const isOurs = Boolean(fileField()) && event.dataTransfer.types.includes("Files");
  if (isOurs) event.preventDefault();
  document.body.classList.toggle("dragging", isOurs && isOver);
  return isOurs;
}

document.addEventListener("dragover", (event) => showDrag(event, true));
document.addEventListener("dragleave", (event) => showDrag(event, false));
document.addEventListener("drop", (event) => {
  if (!showDrag(event, false)) return;
  const [field, { files, items }] = [fileField(), event.dataTransfer];
  field.form.querySelector("[name=routine][value=upload]")?.click();
  if (files.length !== 1 || items[0].webkitGetAsEntry()?.isDirectory) {
    return refuse(field, "Drop one file at a time.");
  }
  field.files = files;
  field.focus();
  for (const type of ["input", "change"]) field.dispatchEvent(new Event(type, { bubbles: true }));
});

document.addEventListener("htmx:xhr:progress", ({ target, detail }) => {
  const bar = target.querySelector("progress");
  if (!bar || !detail.lengthComputable) return;
  bar.value = detail.loaded / detail.total;
  bar.hidden = false;
});

document.addEventListener("htmx:afterRequest", ({ target }) => {
  target.querySelector("progress")?.setAttribute("hidden", "");
});

document.addEventListener("htmx:afterSwap", ({ target, detail }) => {
  if (detail.requestConfig?.verb !== "post") return;
  const fault = target.matches("form") && target.querySelector(".conflict, .invalid");
  if (fault) {
    (fault.querySelector("input, select, textarea") ?? fault).focus({ preventScroll: true });
    fault.scrollIntoView({ block: fault.matches(".conflict") ? "start" : "center" });
  } else if (target.matches("form, #test-run")) {
    document.getElementById("test-run")?.scrollIntoView({ block: "nearest" });
  }
});

document.addEventListener("input", ({ target }) => {
  if (target.closest("form[data-guarded]")) [hasUnsavedText, mayDiscard] = [true, false];
});
// Another form's answer leaves the page. The browser would ask only then, too late to choose to stay.
document.addEventListener("htmx:confirm", (event) => {
  if (!hasUnsavedText || !event.target.matches("form[hx-post]:not([data-guarded])")) return;
  mayDiscard ||= confirm(DISCARD);
  if (!mayDiscard) event.preventDefault();
});
document.addEventListener("htmx:beforeOnLoad", ({ target, detail }) => {
  const isSettled = target.matches("[data-guarded]") || mayDiscard;
  if (isSettled && detail.xhr.getResponseHeader("HX-Redirect")) hasUnsavedText = false;
});
addEventListener("beforeunload", (event) => hasUnsavedText && event.preventDefault());
