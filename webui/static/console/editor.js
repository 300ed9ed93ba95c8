// Puts Ace in front of each text box that names a language. The box stays what the form sends.

const ACE = new URL("../django_ace/ace/", import.meta.url).href;
const KEYS = "Enter starts editing, and Esc leaves the editor.";
const INTERPRETERS = { python: "python", node: "javascript", ruby: "ruby", perl: "perl", php: "php" };

const editors = new WeakMap();
const awaitingEditor = new WeakMap(); // What to do once a box has one.
let aceIsLoaded;
let isSettingText = false;

function loadScript(file) {
  return new Promise((onload, onerror) => {
    const script = Object.assign(document.createElement("script"), { onload, onerror });
    script.src = ACE + file;
    document.head.append(script);
  });
}

async function loadAce() {
  await loadScript("ace.js");
  // Ace then adds no style elements: its rules are in ace.css, and its colours in editor.css.
  ace.config.set("useStrictCSP", true);
  ace.config.set("basePath", ACE);
  await loadScript("ext-modelist.js");
}

function modeOf(box) {
  if (box.dataset.language !== "script") return `ace/mode/${box.dataset.language}`;
  const name = box.form.elements.name?.value ?? location.pathname;
  const byName = ace.require("ace/ext/modelist").getModeForPath(name);
  if (byName.name !== "text") return byName.mode;
  const shebang = /^#!.*/.exec(box.value)?.[0] ?? "";
  const program = Object.keys(INTERPRETERS).find((word) => shebang.includes(word));
  return `ace/mode/${INTERPRETERS[program] ?? "sh"}`;
}

async function mount(box) {
  await (aceIsLoaded ??= loadAce());
  const frame = Object.assign(document.createElement("div"), { className: "editor" });
  const keys = Object.assign(document.createElement("p"), { className: "help keys", textContent: KEYS });
  const isScript = box.dataset.language === "script";
  box.after(frame, keys);
  const editor = ace.edit(frame, {
    value: box.value,
    theme: { cssClass: "ace-tickwork" },
    useWorker: false,
    newLineMode: "unix",
    enableKeyboardAccessibility: true,
    textInputAriaLabel: box.labels[0].textContent,
    placeholder: box.placeholder,
    minLines: isScript ? 20 : 12,
    maxLines: isScript ? 36 : 26,
    tabSize: isScript ? 4 : 2,
    useSoftTabs: !/^\t/m.test(box.value),
    showPrintMargin: false,
    showFoldWidgets: false,
  });
  editor.renderer.setScrollMargin(6, 6);
  // These would open panels that the Content-Security-Policy leaves unstyled.
  editor.commands.removeCommands(["showSettingsMenu", "openCommandPalette", "gotoline"]);
  editor.commands.addCommand({
    name: "save",
    bindKey: { win: "Ctrl-S", mac: "Command-S" },
    exec: () => box.form.requestSubmit(),
  });
  editor.on("change", () => {
    if (isSettingText) return;
    box.value = editor.getValue();
    box.dispatchEvent(new Event("input", { bubbles: true }));
  });
  const chooseMode = () => editor.session.setMode(modeOf(box));
  chooseMode();
  box.form.addEventListener("input", chooseMode);
  box.labels[0].addEventListener("click", () => editor.focus());
  editors.set(box, editor);
  if (document.activeElement === box) editor.focus();
  box.hidden = true;
  markFaults();
  awaitingEditor.get(box)?.(editor);
}

export function setText(box, text) {
  box.value = text;
  isSettingText = true;
  editors.get(box)?.setValue(text, -1);
  isSettingText = false;
  box.dispatchEvent(new CustomEvent("input", { bubbles: true, detail: { isFromScript: true } }));
}

export function showLine(box, line, { focus = false } = {}) {
  function go(editor) {
    editor.resize(true); // It may have been hidden until now.
    editor.gotoLine(line);
    if (focus) editor.focus();
  }
  if (editors.has(box)) go(editors.get(box));
  else awaitingEditor.set(box, go);
}

function markFaults() {
  for (const list of document.querySelectorAll("[data-faults-of]")) {
    const faults = [...list.querySelectorAll("[data-line]")];
    editors.get(document.getElementById(list.dataset.faultsOf))?.session.setAnnotations(
      faults.map((fault) => ({ row: fault.dataset.line - 1, text: fault.textContent, type: "error" })),
    );
  }
}

// Ace is half a megabyte, and most tasks never show a box that needs it, or a workflow.
const whenShown = new ResizeObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.contentRect.width)) {
    whenShown.unobserve(target);
    if (target.matches(".workflow")) import("./workflow/main.js");
    else mount(target);
  }
});

function watch(root) {
  for (const box of root.querySelectorAll("textarea[data-language], .workflow")) whenShown.observe(box);
}

document.addEventListener("htmx:afterSwap", ({ target }) => {
  if (target.matches("form")) watch(target);
  if (target.matches("[data-faults-of]")) markFaults();
});

watch(document);
