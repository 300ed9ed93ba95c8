// The workflow as it is being edited. Its text, in the form's own box, is all there is of it.
//
// The server makes each edit in the text, and describes the steps: see workflow/preview.py. One
// request is out at a time, and an edit stays in the queue until it is answered. So no answer is
// out of order, and a request that fails can be sent again.

import { setText } from "../editor.js";

const TYPING_PAUSE = 200;
const TIMEOUT = 30_000;
const MOST_UNDONE = 200;

class Failure extends Error {}

/** It stays the same object through edits, so that a queued edit still finds it. */
class Step {
  refused = new Map(); // By control: what was typed and cannot go into the text, and why.

  get faults() {
    return [...[...this.refused].map(([control, { problem }]) => ({ control, text: problem })), ...this.problems];
  }
}

export class Draft {
  steps = [];
  answer; // The latest that fitted the text.
  failure = "";

  #url;
  #on;
  #queue = [];
  #known;
  #isStale = true;
  #isWorking = false;
  #timer;
  #history = { undo: [], redo: [] };
  #lastCause; // Changes with one cause, such as typing in one field, are undone together.
  // Typing in a step's fields is applied to the text as it was before, so that a name that is half
  // typed takes no references with it, and a task type that is only tried loses nothing.
  #typing;

  /** `on` has answered(answer, edit), said(words) and settled(). */
  constructor(url, on) {
    [this.#url, this.#on] = [url, on];
    this.#known = this.box.value;
  }

  // Looked up each time, as a refused save replaces the form.
  get box() {
    return document.getElementById("field-steps");
  }

  get waiting() {
    return this.#queue.map(({ action }) => action);
  }

  can(direction) {
    return this.#history[direction].length > 0;
  }

  /** The text, or a field that the steps inherit from, may have been changed from outside. */
  refresh(pause = TYPING_PAUSE) {
    this.#record(this.box.value, "text");
    this.#isStale = true;
    this.work(pause);
  }

  /** `step` and `other` are steps. The actions are the server's, and `undo` and `redo`. */
  edit(action, step, other) {
    this.#queue.push({ action, step, other });
    this.work();
  }

  type(step, control, text) {
    const last = this.#queue.at(-1);
    if (last?.step === step && last.control === control && !last.isSent) last.text = text;
    else this.#queue.push({ action: "change", step, control, text });
    this.work(TYPING_PAUSE);
  }

  /** What its fields should show: what was typed, where that is newer or spelled another way. */
  textsOf(step) {
    const queued = this.#queue.filter((edit) => edit.step === step && edit.control);
    return { ...step.texts, ...this.#typedIn(step).texts, ...Object.fromEntries(queued.map(({ control, text }) => [control, text])) };
  }

  discardWaiting() {
    this.#queue = [];
    this.refresh(0);
  }

  work(pause = 0) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#isWorking || this.#workOff(), pause);
  }

  async #workOff() {
    this.#isWorking = true;
    try {
      while (this.#isStale || this.#queue.length) await (this.#isStale ? this.#check() : this.#carryOut(this.#queue[0]));
      this.failure = "";
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      this.failure = error.message;
      this.#isStale = true;
    } finally {
      this.#isWorking = false;
      this.#on.settled();
    }
  }

  async #check() {
    const text = this.box.value;
    this.#isStale = false;
    const answer = await this.#ask(text);
    if (this.box.value === text) this.#accept(answer);
    else this.refresh();
  }

  async #carryOut(edit) {
    const [step, other] = [edit.step, edit.other].map((each) => each && this.steps.indexOf(each));
    if (step === -1 || other === -1) return this.#queue.shift();
    if (edit.action in this.#history) return this.#travel(this.#queue.shift());

    const before = this.box.value;
    const typing = edit.control && this.#typedIn(edit.step);
    const texts = typing && { ...typing.texts, [edit.control]: edit.text };
    edit.isSent = true;
    const answer = await this.#ask(typing?.base ?? before, { action: edit.action, step, other, texts });
    if (this.#queue[0] !== edit) return;
    if (this.box.value !== before) return this.refresh(); // It is made again, in the new text.
    this.#queue.shift();
    if (typing) {
      this.#typing = { ...typing, texts, result: answer.text };
      edit.step.refused = new Map(Object.entries(answer.refused).map(([control, problem]) => [control, { text: texts[control], problem }]));
    }
    this.#write(answer.text, typing ? `${step} ${edit.control}` : Symbol());
    this.#accept(answer, edit);
  }

  #typedIn(step) {
    if (this.#typing?.step === step && this.#typing.result === this.box.value) return this.#typing;
    return { step, base: this.box.value, texts: Object.fromEntries([...step.refused].map(([control, { text }]) => [control, text])) };
  }

  #travel({ action }) {
    const [from, to] = action === "undo" ? ["undo", "redo"] : ["redo", "undo"];
    const wasRefused = action === "undo" && this.steps.some((step) => step.refused.size);
    for (const step of this.steps) step.refused.clear();
    while (this.#history[from].at(-1) === this.#known) this.#history[from].pop();
    const isDone = wasRefused || this.can(from);
    if (isDone && !wasRefused) {
      this.#history[to].push(this.#known);
      setText(this.box, (this.#known = this.#history[from].pop()));
    }
    this.#lastCause = this.#typing = undefined;
    this.#isStale = true;
    this.#on.said(isDone ? `${action === "undo" ? "Undone" : "Redone"}.` : `There is nothing to ${action}.`);
  }

  #write(text, cause) {
    if (this.#record(text, cause)) setText(this.box, text);
  }

  #record(text, cause) {
    if (text === this.#known) return false;
    if (cause !== this.#lastCause) this.#history.undo = [...this.#history.undo.slice(1 - MOST_UNDONE), this.#known];
    [this.#known, this.#lastCause, this.#history.redo] = [text, cause, []];
    return true;
  }

  #accept(answer, edit) {
    this.answer = answer;
    if (answer.steps) this.steps = this.#matched(answer.steps);
    this.#on.answered(answer, edit);
  }

  /** A step is known by its name, and one that was renamed by its place. */
  #matched(described) {
    if (described.length === this.steps.length && described.filter(({ name }, index) => name !== this.steps[index].name).length < 2) {
      return this.steps.map((step, index) => Object.assign(step, described[index]));
    }
    const byName = Map.groupBy(this.steps, ({ name }) => name);
    return described.map((each) => Object.assign(byName.get(each.name)?.shift() ?? new Step(), each));
  }

  async #ask(text, edit) {
    const body = new URLSearchParams([...new FormData(this.box.form)].filter(([, value]) => typeof value === "string"));
    // With the token in a header, the request is not recorded as a form that must take effect once.
    const headers = { "X-CSRFToken": body.get("csrfmiddlewaretoken") };
    body.delete("csrfmiddlewaretoken");
    body.set("steps", text);
    if (edit) body.set("edit", JSON.stringify(edit));
    let response;
    try {
      response = await fetch(this.#url, { method: "POST", headers, body, signal: AbortSignal.timeout(TIMEOUT) });
      if (response.ok && !response.redirected) return await response.json();
    } catch {
      throw new Failure("The server did not answer.");
    }
    throw new Failure(response.redirected ? "You are no longer signed in." : `The server answered with error ${response.status}.`);
  }
}
