// A secret that the page shows once: a token, or a link that lets someone in.

const field = () => document.getElementById("shown-once");

document.addEventListener("click", async ({ target }) => {
  const label = target.closest("[data-copy]")?.querySelector("span");
  if (!label) return;
  field().select();
  try {
    await navigator.clipboard.writeText(field().value);
    label.textContent = "Copied";
  } catch {
    label.textContent = "Press Ctrl-C"; // Browsers keep the clipboard from pages without TLS.
  }
});

// Or the Back button could bring it back.
addEventListener("pagehide", () => field()?.closest(".shown-once").remove());
