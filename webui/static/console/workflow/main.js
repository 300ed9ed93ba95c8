// The workflow editor: ties the draft to the canvas, the step's fields, the toolbar and the keys.

import { setText, showLine } from "../editor.js";
import { Canvas } from "./canvas.js";
import { Draft } from "./draft.js";
import { Panel } from "./panel.js";

const ZOOM_STEP = 1.25;
const MOVES = ["ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight", "Home", "End"];
const KEYS = { n: "add", a: "add-after", c: "connect", delete: "remove", backspace: "remove", "+": "zoom-in", "=": "zoom-in", "-": "zoom-out", 0: "fit" };

// It is kept when a refused save replaces the form around it.
const root = document.getElementById("workflow-editor");
const part = (name) => root.querySelector(`.${name}`);
const side = (name) => root.querySelector(`[name=workflow_side][value=${name}]`);
const summary = () => document.getElementById("workflow-preview");

let chosen; // A step.
let source; // The step from which an arrow is being made.
let refusal = ""; // Why the last edit was not made.
let heldSubmit;
let sentText;
let textBeforeSwap;
let lastSummary;
let lastProblems;
let wantsFirstFault = false;

const draft = new Draft(root.dataset.url, { answered, settled, said: announce });
const panel = new Panel(part("step-panel"), (step, control, text) => draft.type(step, control, text));
const canvas = new Canvas(part("canvas"), {
  choose,
  startConnecting,
  connect: (from, to) => draft.edit("connect", to, from),
  addAfter: (step) => draft.edit("add", step),
});

const isShown = () => draft.box.form.elements.routine.value === "steps";
const isEditable = () => Boolean(draft.answer?.steps);

// Each with whether it can be done now, and whether a double click does it twice.
const COMMANDS = {
  add: { can: isEditable, run: () => draft.edit("add") },
  "add-after": { can: () => isEditable() && chosen, run: () => draft.edit("add", chosen) },
  connect: { can: () => isEditable() && chosen, run: () => (source ? stopConnecting() : startConnecting(chosen)) },
  remove: { can: () => isEditable() && (chosen || canvas.chosenArrow), run: remove },
  undo: { can: () => draft.can("undo") || draft.waiting.length || refusedStep(), run: () => draft.edit("undo"), repeats: true },
  redo: { can: () => draft.can("redo"), run: () => draft.edit("redo"), repeats: true },
  "zoom-in": { run: () => canvas.viewport.zoom(ZOOM_STEP), repeats: true },
  "zoom-out": { run: () => canvas.viewport.zoom(1 / ZOOM_STEP), repeats: true },
  fit: { run: () => canvas.viewport.fit() },
  retry: { run: () => draft.work() },
  discard: { can: () => draft.waiting.length, run: () => draft.discardWaiting() },
  mend: { run: () => openText(draft.answer.first_fault) },
};

const canRun = (name) => Boolean(COMMANDS[name].can?.() ?? !COMMANDS[name].can);
const refusedStep = () => draft.steps.find((step) => step.refused.size);

function run(name, isRepeated) {
  if (canRun(name) && (!isRepeated || COMMANDS[name].repeats)) COMMANDS[name].run();
}

function announce(words) {
  const log = part("workflow-log");
  log.append(Object.assign(document.createElement("p"), { textContent: words }));
  while (log.children.length > 3) log.firstElementChild.remove();
}

function show() {
  const { stopped = "", inherited = {} } = draft.answer ?? {};
  const step = isEditable() ? chosen : undefined;
  canvas.mark(chosen, source);
  canvas.frame.inert = Boolean(stopped);
  panel.show(step, step && draft.textsOf(step), inherited);
  for (const button of root.querySelectorAll("button[data-command]")) button.ariaDisabled = canRun(button.dataset.command) ? null : "true";
  root.querySelector("[data-command=connect]").ariaPressed = String(Boolean(source));
  part("canvas-empty").hidden = !isEditable() || draft.steps.length > 0;
  const kept = draft.waiting.length ? "Your change is kept, and is not in the text yet." : "The canvas may be behind the text.";
  tell("canvas-stopped", stopped);
  tell("canvas-failure", draft.failure && `${draft.failure} ${kept}`);
  tell("canvas-hint", source ? `Choose the step that comes after ${source.name}. Esc cancels.` : refusal);
}

function tell(name, words) {
  const [notice, sentence] = [part(name), part(name).querySelector("p")];
  if (!words && notice.contains(document.activeElement)) canvas.focus(chosen);
  notice.hidden = !words;
  if (sentence.textContent === words) return;
  sentence.textContent = words;
  if (words) announce(words);
}

function answered(answer, edit) {
  const isFirst = lastSummary === undefined;
  const hadFocus = canvas.frame.contains(document.activeElement);
  if (answer.summary !== lastSummary) htmx.swap(summary(), (lastSummary = answer.summary), { swapStyle: "innerHTML" });
  refusal = answer.refusal;
  if (!draft.steps.includes(chosen)) chosen = undefined;
  if (!draft.steps.includes(source)) source = undefined;
  const added = edit?.action === "add" && !refusal && draft.steps.at(-1);
  if (added) [chosen, source] = [added, undefined];
  if (answer.stopped && isFirst) side("text").checked = true;
  canvas.draw(draft.steps);
  show();

  if (isFirst) canvas.revealFirst();
  if (edit) canvas.reveal(chosen);
  if (added) open(added, "name");
  else if (hadFocus && !canvas.frame.contains(document.activeElement)) canvas.focus(chosen);
  if (wantsFirstFault) goToFault(answer.first_fault);
  wantsFirstFault = false;
  if (answer.said) announce(answer.said);
  announceProblems(isFirst);
}

function announceProblems(isQuiet) {
  const problems = draft.steps.flatMap((step) => step.faults.map(({ text }) => `Problem in ${step.name}: ${text}`));
  const fresh = problems.find((problem) => !lastProblems?.includes(problem));
  if (fresh && !isQuiet) announce(fresh);
  else if (lastProblems?.length && !problems.length) announce("No problems are left.");
  lastProblems = problems;
}

function settled() {
  const submit = heldSubmit;
  heldSubmit = undefined;
  show();
  if (submit && draft.waiting.length) root.querySelector("[data-command=retry]").focus();
  else submit?.();
}

function choose(step, click) {
  if (source && step && step !== source) {
    draft.edit(step.after.includes(source.name) ? "disconnect" : "connect", step, source);
  } else if (step && !source && (click?.detail === 0 || click?.detail === 2)) {
    return open(step, step.faults.find(({ control }) => control)?.control ?? "name");
  } else if (step && side("text").checked) {
    showLine(draft.box, step.line);
  }
  [chosen, source, refusal] = [step, undefined, ""];
  show();
}

/** Put the cursor where the step is edited. */
function open(step, control) {
  chosen = step;
  show();
  canvas.reveal(step);
  if (side("text").checked) openText(step.line);
  else panel.focus(control);
}

function goToFault(line, needsText = false) {
  const isThere = (problem) => problem.line === line && problem.control;
  const step = isEditable() && draft.steps.findLast((each) => each.line <= line && each.problems.some(isThere));
  if (step && !needsText && !side("text").checked) open(step, step.problems.find(isThere).control);
  else openText(line);
}

function openText(line) {
  side("text").checked = true;
  showLine(draft.box, line, { focus: true });
}

function startConnecting(step) {
  chosen = source = step;
  show();
  canvas.focus(step);
}

function stopConnecting() {
  source = undefined;
  show();
}

function remove() {
  const arrow = canvas.chosenArrow;
  if (arrow) draft.edit("disconnect", arrow.to, arrow.from);
  else draft.edit("remove", chosen);
  // No other step is chosen, so that a second press removes nothing.
  chosen = arrow?.to;
  show();
  canvas.focus(chosen);
}

function pressOnCanvas(event) {
  const key = event.key.toLowerCase();
  if (MOVES.includes(event.key)) {
    const next = canvas.neighbour(canvas.stepAt(event.target), event.key);
    canvas.focus(next);
    if (!source) choose(next);
  } else if (key === "escape") {
    canvas.focus(chosen);
    source ? stopConnecting() : choose(undefined);
  } else if (Object.hasOwn(KEYS, key)) {
    if (!source) chosen = canvas.stepAt(event.target) ?? chosen;
    // What is typed before a new step has come is meant for its name.
    if (!draft.waiting.includes("add")) run(KEYS[key], event.repeat);
  } else {
    return;
  }
  event.preventDefault();
}

root.addEventListener("keydown", (event) => {
  const { key, target, shiftKey } = event;
  const isTyping = target.matches("[type=text], textarea");
  if (event.ctrlKey || event.metaKey) {
    const command = { z: shiftKey ? "redo" : "undo", y: "redo" }[key.toLowerCase()];
    if (!command || isTyping) return;
    event.preventDefault();
    run(command);
  } else if (canvas.frame.contains(target)) {
    if (!event.altKey) pressOnCanvas(event);
  } else if (part("step-panel").contains(target) && !event.isComposing) {
    if (key !== "Escape" && !(key === "Enter" && target.matches("input"))) return;
    event.preventDefault();
    canvas.focus(chosen);
  }
});

root.addEventListener("click", ({ target, detail }) => {
  const command = target.closest("[data-command]")?.dataset.command;
  if (command) run(command, detail > 1);
});

// The chosen arrow is dropped when its button loses the focus, which a press on Remove must not take.
root.addEventListener("mousedown", (event) => event.target.closest("[data-command=remove]") && event.preventDefault());
canvas.frame.addEventListener("focusin", ({ target }) => target.matches(".canvas-cut") && choose(undefined));

root.addEventListener("input", (event) => {
  if (event.target.name !== "workflow_side") return;
  event.stopPropagation(); // Nothing is unsaved for it.
  if (side("text").checked && chosen) showLine(draft.box, chosen.line);
});

document.addEventListener("click", ({ target }) => {
  const fault = target.closest(".workflow [data-line]");
  if (fault) goToFault(Number(fault.dataset.line), Boolean(fault.closest(".step-panel")));
});

document.addEventListener("input", ({ target, detail }) => {
  if (isShown() && target.form === draft.box.form && !detail?.isFromScript) draft.refresh();
});

// Before submit.js and htmx see it: the form must not leave without an edit that is on its way.
addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (form !== draft.box.form) return;
  const step = isEditable() && refusedStep();
  if (!isShown() || !(draft.waiting.length || step)) {
    sentText = draft.box.value;
    return;
  }
  event.preventDefault();
  event.stopImmediatePropagation();
  if (draft.waiting.length) {
    heldSubmit = () => (submitter ? submitter.click() : form.requestSubmit());
    draft.work();
  } else {
    side("fields").checked = true;
    open(step, step.faults[0].control);
    announce(`Nothing was sent. ${step.faults[0].text}`);
  }
}, { capture: true });

document.addEventListener("htmx:beforeSwap", () => (textBeforeSwap = draft.box.value));
document.addEventListener("htmx:afterSwap", ({ target }) => {
  if (target !== draft.box.form) return;
  // The new form has the text that was sent, and not what was edited while it was on its way.
  if (sentText !== undefined && textBeforeSwap !== sentText) setText(draft.box, textBeforeSwap);
  wantsFirstFault = target.querySelector(".conflict, .invalid:not(.step-panel *)")?.contains(draft.box);
  lastSummary = "";
  draft.refresh(0);
});

// After Back, the browser puts the text into its box without a word.
addEventListener("pageshow", () => draft.refresh(0));
draft.refresh(0);
show();
