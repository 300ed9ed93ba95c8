// The fields of the chosen step. The server renders them once, and each step's texts are put in.

const MOST_ROWS = 12;

const make = (tag, className, textContent) => Object.assign(document.createElement(tag), { className, textContent });

export class Panel {
  #root;
  #fields = new Map(); // By the name of the control.
  #step;

  constructor(root, onInput) {
    this.#root = root;
    root.append(root.querySelector("template").content);
    for (const holder of root.querySelectorAll("[data-control]")) {
      const input = holder.querySelector("input, select, textarea");
      const about = holder.querySelector("[id^=about-]");
      // The task's form sends the text alone.
      input.setAttribute("form", "");
      input.addEventListener("input", () => {
        this.#showFitting();
        onInput(this.#step, holder.dataset.control, input.value);
      });
      const problem = about.insertBefore(make("p", "problem", ""), about.firstChild);
      this.#fields.set(holder.dataset.control, { holder, input, problem, example: input.placeholder });
    }
  }

  show(step, texts, inherited) {
    const isAnother = step !== this.#step;
    this.#step = step;
    this.#root.querySelector(".step-fields").hidden = !step;
    this.#root.querySelector(".step-help").hidden = Boolean(step);
    if (!step) return;
    const faults = Map.groupBy(step.faults, ({ control }) => control);
    for (const [control, field] of this.#fields) {
      this.#fill(field, texts[control] ?? "", inherited[control]);
      const problem = (faults.get(control) ?? []).map(({ text }) => text).join(" ");
      field.problem.textContent = problem;
      field.holder.firstElementChild.classList.toggle("invalid", Boolean(problem));
      field.input.ariaInvalid = problem ? "true" : null;
    }
    this.#root.querySelector(".step-problems").replaceChildren(...(faults.get("") ?? []).map(({ text, line }) => {
      const button = Object.assign(make("button", "problem", `Line ${line}: ${text}`), { type: "button" });
      button.dataset.line = line;
      return button;
    }));
    this.#showFitting();
    for (const group of this.#root.querySelectorAll("details")) {
      const set = [...group.querySelectorAll("[data-control]")].filter(({ dataset }) => texts[dataset.control]);
      group.querySelector("summary .muted").textContent = set.length ? `${set.length} set` : "";
      if (isAnother) group.open = set.length > 0;
      group.open ||= Boolean(group.querySelector(".invalid"));
    }
    if (isAnother) this.#root.scrollTop = 0;
  }

  focus(control) {
    const { input } = this.#fields.get(control);
    input.focus();
    if (control === "name") input.select();
  }

  #fill({ input, example }, text, inherited) {
    if (input.matches("select")) {
      // What the text names may not be among the choices, such as a script that is missing.
      for (const option of input.querySelectorAll(".unlisted")) if (option.value !== text) option.remove();
      if (text && ![...input.options].some(({ value }) => value === text)) input.add(Object.assign(new Option(text, text), { className: "unlisted" }));
      const label = inherited && ([...input.options].find(({ value }) => value === inherited)?.text ?? inherited);
      if (inherited !== undefined) input.options[0].text = `Inherited: ${label || "none"}`;
    } else {
      input.placeholder = inherited || example;
    }
    if (input.value !== text) input.value = text;
    if (input.matches("textarea")) input.rows = Math.min(text.split("\n").length + 1, MOST_ROWS);
  }

  /** A field that does not go with the task type still shows while it is at fault. */
  #showFitting() {
    const kind = this.#fields.get("kind").input.value;
    for (const { holder, problem } of this.#fields.values()) {
      const hasFocus = holder.contains(document.activeElement);
      holder.hidden = !(holder.dataset.kinds.split(" ").includes(kind) || problem.textContent || hasFocus);
    }
  }
}
