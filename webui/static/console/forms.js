// For the forms that upload a script.

document.addEventListener("change", ({ target }) => {
  if (!target.dataset.maxBytes) return;
  // The server would refuse it too, but could no longer say so beside the field.
  const isTooLarge = target.files[0]?.size > Number(target.dataset.maxBytes);
  target.setCustomValidity(isTooLarge ? target.dataset.tooLarge : "");
  if (isTooLarge) {
    target.reportValidity();
    target.value = "";
    target.addEventListener("blur", () => target.setCustomValidity(""), { once: true });
  }
});

document.addEventListener("htmx:xhr:progress", ({ target, detail }) => {
  const bar = target.querySelector("progress");
  if (!bar || !detail.lengthComputable) return;
  bar.value = detail.loaded / detail.total;
  bar.hidden = bar.value === 1;
});

document.addEventListener("htmx:afterSwap", ({ target }) => {
  if (!target.matches("form")) return;
  const field = target.querySelector(".invalid");
  field?.querySelector("input, select, textarea").focus({ preventScroll: true });
  field?.scrollIntoView({ block: "center" });
});
