// Draws the steps as buttons and the arrows between them, and says what a pointer does to them.

import { arrange, BOX, curve } from "./layout.js";
import { follow, Viewport } from "./viewport.js";

const SVG = "http://www.w3.org/2000/svg";
const NAMES_READ_OUT = 8;

const setText = (element, text) => element.textContent === text || (element.textContent = text);
const moveTo = (element, { x, y }) => (element.style.translate = `${x}px ${y}px`);

function listed(word, names) {
  const others = names.length > NAMES_READ_OUT ? ` and ${names.length - NAMES_READ_OUT} more` : "";
  return names.length ? `${word} ${names.slice(0, NAMES_READ_OUT).join(", ")}${others}` : "";
}

export class Canvas {
  #root;
  #on;
  #boxes = new Map(); // By step.
  #centres = new Map();
  #arrows = [];
  #shape = "";
  #layout;
  #chosenArrow;

  /** `on` has choose(step), startConnecting(step), connect(from, to) and addAfter(step). */
  constructor(root, on) {
    [this.#root, this.#on] = [root, on];
    this.frame = this.#part("frame");
    this.viewport = new Viewport(this.frame, this.#part("plane"));
    this.frame.addEventListener("pointerdown", (event) => this.#press(event));
    this.frame.addEventListener("click", (event) => this.#click(event));
    this.#part("cut").addEventListener("blur", () => this.#chooseArrow());
  }

  get chosenArrow() {
    return this.#chosenArrow;
  }

  draw(steps) {
    const indexOf = new Map(steps.map(({ name }, index) => [name, index]));
    const pairs = steps.flatMap(({ after }, to) => after.filter((name) => indexOf.has(name)).map((name) => [indexOf.get(name), to]));
    const shape = JSON.stringify([steps.length, pairs]);
    if (shape !== this.#shape) this.#rearrange(steps.length, pairs);
    this.#shape = shape;
    this.#centres = new Map(steps.map((step, index) => [step, this.#layout.centres[index]]));
    this.#arrows.forEach((arrow, index) => {
      [arrow.from, arrow.to] = pairs[index].map((end) => steps[end]);
      arrow.element.classList.toggle("faulty", arrow.to.cycle_after.includes(arrow.from.name));
    });
    for (const [step, box] of this.#boxes) if (!this.#centres.has(step) && this.#boxes.delete(step)) box.remove();
    const outgoing = Map.groupBy(this.#arrows, ({ from }) => from);
    for (const step of steps) this.#drawStep(step, (outgoing.get(step) ?? []).map(({ to }) => to.name));
  }

  /** `source` is the step from which an arrow is being made. */
  mark(chosen, source) {
    const tabStop = chosen ?? this.#inReadingOrder()[0];
    for (const [step, box] of this.#boxes) {
      box.firstElementChild.ariaCurrent = step === chosen ? "true" : null;
      box.firstElementChild.tabIndex = step === tabStop ? 0 : -1;
    }
    for (const { element, from, to } of this.#arrows) element.classList.toggle("near", from === chosen || to === chosen);
    this.frame.tabIndex = tabStop ? -1 : 0;
    this.frame.classList.toggle("connecting", Boolean(source));
  }

  reveal(step) {
    if (this.#boxes.has(step)) this.viewport.reveal(this.#boxes.get(step));
  }

  revealFirst() {
    const [first] = this.#inReadingOrder();
    if (first) this.viewport.centreOn(this.#centres.get(first).x);
  }

  focus(step) {
    this.reveal(step);
    (this.#boxes.get(step)?.firstElementChild ?? this.frame).focus();
  }

  stepAt(element) {
    const box = element?.closest(".box");
    return [...this.#boxes].find(([, each]) => each === box)?.[0];
  }

  /** Left and right go through all steps, row by row. Up and down follow an arrow if there is one. */
  neighbour(step, key) {
    const order = this.#inReadingOrder();
    if (!step || key === "Home") return order[0];
    if (key === "End") return order.at(-1);
    if (key === "ArrowLeft" || key === "ArrowRight") return order[order.indexOf(step) + (key === "ArrowLeft" ? -1 : 1)] ?? step;
    const [here, sign] = [this.#centres.get(step), key === "ArrowUp" ? -1 : 1];
    const ahead = (other) => (this.#centres.get(other).y - here.y) * sign;
    const aside = (other) => Math.abs(this.#centres.get(other).x - here.x);
    const linked = this.#arrows.flatMap(({ from, to }) => (from === step ? [to] : to === step ? [from] : []));
    const nearest = (steps) => steps.filter((other) => ahead(other) > 0).sort((a, b) => ahead(a) - ahead(b) || aside(a) - aside(b))[0];
    return nearest(linked) ?? nearest(order) ?? step;
  }

  #part(name) {
    return this.#root.querySelector(`.canvas-${name}`);
  }

  #inReadingOrder() {
    return [...this.#centres].sort(([, a], [, b]) => a.y - b.y || a.x - b.x).map(([step]) => step);
  }

  #rearrange(count, pairs) {
    this.#layout = arrange(count, pairs);
    this.#arrows = this.#layout.paths.map((d) => {
      const element = document.createElementNS(SVG, "g");
      // The first path is wide and unseen, so that the arrow is easy to hit.
      for (const _ of ["target", "line"]) element.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", d);
      return { element };
    });
    this.#part("arrows").replaceChildren(...this.#arrows.map(({ element }) => element));
    this.#chooseArrow();
    this.viewport.resize(this.#layout);
  }

  #drawStep(step, followers) {
    if (!this.#boxes.has(step)) {
      const fresh = this.#part("box").content.firstElementChild.cloneNode(true);
      Object.assign(fresh.style, { width: `${BOX.width}px`, height: `${BOX.height}px` });
      this.#boxes.set(step, this.#part("plane").appendChild(fresh));
    }
    const [box, { x, y }] = [this.#boxes.get(step), this.#centres.get(step)];
    const problems = step.faults.map(({ text }) => text);
    const icon = problems.length ? "fault" : step.kind;
    moveTo(box, { x: x - BOX.width / 2, y: y - BOX.height / 2 });
    box.classList.toggle("faulty", problems.length > 0);
    box.classList.toggle("conditional", step.is_conditional);
    box.classList.toggle("repeated", step.is_repeated);
    if (box.dataset.icon !== icon) {
      box.dataset.icon = icon;
      box.querySelector(".icon").replaceWith(this.#part("icons").content.querySelector(`[data-icon=${icon}] > *`).cloneNode(true));
    }
    setText(box.querySelector(".box-name"), step.name);
    setText(box.querySelector(".box-note"), problems[0] ?? step.note);
    const facts = [step.name, step.note, listed("after", step.after), listed("before", followers)].filter(Boolean).join(", ");
    box.firstElementChild.ariaLabel = [facts, ...problems].join(". Problem: ");
    box.title = [step.name, step.note, ...problems].join("\n");
  }

  #chooseArrow(arrow, at) {
    const cut = this.#part("cut");
    this.#chosenArrow?.element.classList.remove("chosen");
    this.#chosenArrow = arrow;
    cut.hidden = !arrow;
    if (!arrow) return;
    arrow.element.classList.add("chosen");
    cut.ariaLabel = cut.title = `Remove the arrow from ${arrow.from.name} to ${arrow.to.name}`;
    moveTo(cut, at);
    cut.focus({ preventScroll: true });
  }

  #press(event) {
    const { target, button, offsetX, offsetY } = event;
    const isOnScrollbar = target === this.frame && (offsetX > target.clientWidth || offsetY > target.clientHeight);
    if (button !== 0 || isOnScrollbar) return;
    if (target.closest(".box-port")) this.#dragArrow(event, this.stepAt(target));
    else if (!target.closest("button, .canvas-arrows")) this.viewport.pan(event, () => this.#on.choose(undefined));
  }

  #click(event) {
    const { target } = event;
    if (target.closest(".box > button")) return this.#on.choose(this.stepAt(target), event);
    const arrow = this.#arrows.find(({ element }) => element.contains(target));
    if (arrow) this.#chooseArrow(arrow, this.viewport.pointAt(event));
  }

  #dragArrow(down, source) {
    const line = this.#part("line");
    const under = ({ clientX, clientY }) => document.elementFromPoint(clientX, clientY);
    const clear = () => {
      line.removeAttribute("d");
      this.frame.querySelector(".aimed-at")?.classList.remove("aimed-at");
    };
    down.preventDefault();
    follow(down, {
      cancel: clear,
      move: (event) => {
        clear();
        const centre = this.#centres.get(source);
        if (!centre) return;
        this.viewport.scrollTowards(event);
        const start = { x: centre.x, y: centre.y + BOX.height / 2 };
        line.setAttribute("d", `M${start.x} ${start.y}${curve(start, this.viewport.pointAt(event))}`);
        under(event)?.closest(".box")?.classList.add("aimed-at");
      },
      end: (event, isDragged) => {
        clear();
        const target = this.stepAt(under(event));
        if (!isDragged) this.#on.startConnecting(source);
        else if (target && target !== source) this.#on.connect(source, target);
        else if (!target && this.frame.contains(under(event))) this.#on.addAfter(source);
      },
    });
  }
}
