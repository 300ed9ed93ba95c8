// One line of a log, on the page.

import { decode, overwrite, paint } from "./ansi.js";
import { viewerZone } from "./zone.js";

const FULL_WEIGHT = 20_000; // A heavier line goes on in a new row, so that its start can be dropped.
const PIECE_WEIGHT = 20; // In characters: a coloured piece costs an element, however short it is.
const STREAM_TAGS = { stderr: "stderr", system: "tickwork" };

const clock = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium", timeZone: viewerZone() });
const calendar = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "long", timeZone: viewerZone() });

// Formatting is slow, and all the lines of a chunk share their time.
let latest = {};

function timeOf(at) {
  if (latest.at !== at) latest = { at, time: clock.format(new Date(at)) };
  return latest.time;
}

export class Row {
  element = document.createElement("div");
  styleAfter = {};

  #drawn = {};

  /** From a fragment, which has a line, start, at, stream, thread and text. */
  constructor(fragment, link) {
    Object.assign(this, fragment, { text: overwrite(fragment.text) });
    const number = this.element.appendChild(document.createElement("a"));
    Object.assign(number, { href: `${link}#L${this.line}`, ariaLabel: `Line ${this.line}`, tabIndex: -1 });
    number.dataset.line = this.line;
    this.element.dataset.time = timeOf(this.at);
    this.element.append(document.createElement("span"));
    number.addEventListener("pointerenter", () => (number.title = calendar.format(new Date(this.at))));
  }

  get weight() {
    return this.text.length + PIECE_WEIGHT * this.text.split("\x1b").length;
  }

  /** Take in a fragment or a row that goes on with this line. Returns whether it did. */
  absorb({ line, stream, thread, text }) {
    if (line !== this.line || (this.weight >= FULL_WEIGHT && text !== "\n")) return false;
    this.text = overwrite(this.text + text);
    // An error that broke into a line of stdout must not go unmarked.
    if (stream === "stderr") Object.assign(this, { stream, thread });
    return true;
  }

  draw(styleBefore, sought) {
    const style = JSON.stringify(styleBefore);
    if (this.#drawn.text === this.text && this.#drawn.style === style) return;
    this.#drawn = { text: this.text, style };
    const [pieces, styleAfter] = decode(this.text, styleBefore);
    this.styleAfter = styleAfter;
    this.element.className = `line ${this.stream}`;
    const body = this.element.lastChild;
    const tag = [STREAM_TAGS[this.stream], this.thread].filter(Boolean).join(" · ");
    if (tag) body.dataset.tag = tag;
    body.replaceChildren(...pieces.flatMap(([text, style]) => highlighted(text, style, sought)));
  }
}

function highlighted(text, style, sought) {
  if (!sought) return [paint(text, style)];
  const pattern = new RegExp(`(${sought.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i");
  return text.split(pattern, 1000).map((part, index, parts) => {
    // A line of nothing but matches would otherwise cost an element for each.
    if (index === 999) return paint(text.slice(parts.slice(0, -1).join("").length), style);
    return index % 2 ? Object.assign(document.createElement("mark"), { textContent: part }) : paint(part, style);
  });
}
