// A window on a log: the rows between two places. It grows at one end and is cut at the other.

import { Row } from "./log_row.js";

export const MAX_ROWS = 1500;
const MAX_WEIGHT = 600_000;
const NEAR = 2; // In heights of the frame: an end that is this near is extended.
const FAR = 4; // And rows that are this far may go.

export class LogView {
  rows = [];
  start = null;
  end = null;
  hasStart = false;
  hasEnd = false;

  #frame;
  #link;
  #sought;

  constructor(frame, link, sought) {
    this.#frame = frame;
    this.#link = link;
    this.#sought = sought;
  }

  get isNearTop() {
    return this.#frame.scrollTop < NEAR * this.#frame.clientHeight;
  }

  get isNearBottom() {
    return this.spaceBelow < NEAR * this.#frame.clientHeight;
  }

  get spaceBelow() {
    return this.#frame.scrollHeight - this.#frame.scrollTop - this.#frame.clientHeight;
  }

  get topRow() {
    return this.rows.find(({ element }) => element.offsetTop + element.offsetHeight > this.#frame.scrollTop);
  }

  append({ fragments, start, end, is_last }) {
    if (!this.start) this.#open(start, end);
    Object.assign(this, { end, hasEnd: is_last });
    this.#frame.append(...this.#extend(this.rows, fragments));
    this.#draw();
  }

  prepend({ fragments, start, end, is_last }) {
    if (!this.start) this.#open(start, end);
    Object.assign(this, { start, hasStart: is_last });
    this.#holdingStill(() => {
      const earlier = [];
      this.#frame.prepend(...this.#extend(earlier, fragments));
      if (this.rows.length && earlier.at(-1)?.absorb(this.rows[0])) this.rows.shift().element.remove();
      this.rows.unshift(...earlier);
      this.#draw();
    });
  }

  /** Drop what is over the limits, from the ends that are off screen. */
  trim() {
    let weight = this.rows.reduce((sum, row) => sum + row.weight, 0);
    const { scrollTop, clientHeight } = this.#frame;
    const dropped = [];
    const dropWhile = (index, isFar) => {
      const before = dropped.length;
      while ((this.rows.length > MAX_ROWS || weight > MAX_WEIGHT) && isFar(this.rows.at(index).element)) {
        dropped.push(...this.rows.splice(index, 1));
        weight -= dropped.at(-1).weight;
      }
      return dropped.length > before;
    };
    if (dropWhile(0, (row) => row.offsetTop + row.offsetHeight < scrollTop - FAR * clientHeight)) {
      Object.assign(this, { start: this.rows[0].start, hasStart: false });
    }
    if (dropWhile(-1, (row) => row.offsetTop > scrollTop + (FAR + 1) * clientHeight)) {
      Object.assign(this, { end: dropped.at(-1).start, hasEnd: false });
    }
    if (dropped.length) this.#holdingStill(() => dropped.forEach((row) => row.element.remove()));
  }

  // The rows of the view before this one stay until now, so that a jump does not flash.
  #open(start, end) {
    Object.assign(this, { start, end });
    this.#frame.replaceChildren();
  }

  #extend(rows, fragments) {
    const known = rows.length;
    for (const fragment of fragments) {
      if (!rows.at(-1)?.absorb(fragment)) rows.push(new Row(fragment, this.#link));
    }
    return rows.slice(known).map((row) => row.element);
  }

  #draw() {
    let last;
    for (const row of this.rows) {
      // Across lines that a filter hides, the end of a colour may be hidden too.
      const goesOn = last?.stream === row.stream && row.line - last.line <= 1;
      row.draw(goesOn ? last.styleAfter : {}, this.#sought);
      last = row;
    }
  }

  // Browsers' own scroll anchoring is off at the very top, and Safari has none.
  #holdingStill(change) {
    const anchor = this.rows.at(-1)?.element;
    const bottom = () => anchor.offsetTop + anchor.offsetHeight;
    const below = anchor && bottom() - this.#frame.scrollTop;
    change();
    if (anchor?.isConnected) this.#frame.scrollTop = bottom() - below;
  }
}
