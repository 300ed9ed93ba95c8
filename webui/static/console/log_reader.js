// Decides what to ask for next, from where the reader is and what the view lacks.

import { LogFeed } from "./log_feed.js";
import { LogView, MAX_ROWS } from "./log_view.js";

const PAUSE_AT_THE_END = 100;

export class LogReader {
  view;
  lines = 0;
  state = "connecting";
  threads = new Set();
  isFollowing = false;

  #frame;
  #link;
  #feed;
  #onChange;
  #filter = {};
  #marked = null;
  #timer;
  #lastScrollTop = 0;

  constructor(frame, { socket, link }, onChange) {
    this.#frame = frame;
    this.#link = link;
    this.#onChange = onChange;
    this.#feed = new LogFeed(socket, {
      onAnswer: (question, answer) => this.#take(question, answer),
      onTrouble: (kind) => {
        this.state = kind;
        onChange();
      },
    });
  }

  /** Whether it is reading what it lacks, as opposed to waiting for news. */
  get isBusy() {
    const question = this.#feed.question;
    return Boolean(question?.line || question?.before || (question?.after && !this.view.hasEnd));
  }

  close() {
    clearTimeout(this.#timer);
    this.#feed.close();
  }

  showEnd(filter = this.#filter) {
    this.#jump({ before: "end" }, filter);
    this.isFollowing = true;
  }

  showLine(line, { filter = this.#filter, mark = false } = {}) {
    this.#jump({ line }, filter);
    this.isFollowing = false;
    this.#marked = mark ? line : null;
  }

  markLine(line) {
    this.isFollowing = false;
    this.#marked = line;
    this.#showMark();
    this.#onChange();
  }

  /** To be called when the frame has been scrolled or resized. */
  look() {
    if (!this.view.start) return;
    this.#noteScroll();
    this.#settle();
  }

  #jump(question, filter) {
    clearTimeout(this.#timer);
    this.#filter = filter;
    this.view = new LogView(this.#frame, this.#link, filter.text);
    this.#feed.ask({ ...question, ...filter });
    this.#onChange();
  }

  // Only scrolling up leaves the end: new lines and a resized window move it too.
  #noteScroll() {
    const moved = this.#frame.scrollTop - this.#lastScrollTop;
    const isAtEnd = this.view.hasEnd && this.view.spaceBelow < 24;
    if (moved < 0 && !isAtEnd) this.isFollowing = false;
    if (moved > 0 && isAtEnd) this.isFollowing = true;
  }

  #take(question, answer) {
    const view = this.view;
    if (view.start) this.#noteScroll();
    const hasNews = answer.lines !== this.lines || answer.state !== this.state;
    if (hasNews || question.before === "end") view.hasEnd = question.before === "end";
    Object.assign(this, { lines: answer.lines, state: answer.state });
    for (const thread of answer.threads ?? []) this.threads.add(thread);
    for (const { thread } of answer.fragments ?? []) if (thread && this.threads.size < 200) this.threads.add(thread);

    if (question.before) view.prepend(answer);
    else if (answer.fragments) view.append(answer);
    if (question.line) {
      if (!view.rows.length && view.hasEnd && question.line > 1) return this.showEnd();
      this.#frame.scrollTop = 0;
    }
    this.#showMark();
    if (this.#hasFallenBehind(question, answer)) return this.showEnd();
    if (this.isFollowing) this.#frame.scrollTop = this.#frame.scrollHeight;
    view.trim();
    this.#settle();
  }

  // Reading all that a fast writer prints would never catch up. What is passed over is a scroll away.
  #hasFallenBehind(question, { fragments, is_last }) {
    if (!this.isFollowing || !question.after || is_last || !fragments.length) return false;
    return this.lines - fragments.at(-1).line > MAX_ROWS;
  }

  #showMark() {
    const row = this.view.rows.find(({ line }) => line === this.#marked)?.element;
    const old = this.#frame.querySelector("[aria-current]");
    if (old === row) return;
    old?.removeAttribute("aria-current");
    row?.setAttribute("aria-current", "true");
  }

  #settle() {
    if (this.isFollowing) this.#frame.scrollTop = this.#frame.scrollHeight;
    this.#lastScrollTop = this.#frame.scrollTop;
    if (!this.isBusy) this.#askForWhatIsLacking();
    this.#onChange();
  }

  #askForWhatIsLacking() {
    const view = this.view;
    const ask = (question) => this.#feed.ask({ ...question, ...this.#filter });
    const askAfter = () => ask({ after: view.end });
    const open = this.#feed.question;
    clearTimeout(this.#timer);
    if (view.isNearTop && !view.hasStart) ask({ before: view.start });
    else if (view.isNearBottom && !view.hasEnd) askAfter();
    else if (this.state === "complete") return;
    else if (view.isNearBottom && !open?.after) this.#timer = setTimeout(askAfter, PAUSE_AT_THE_END);
    else if (!open) ask({});
  }
}
