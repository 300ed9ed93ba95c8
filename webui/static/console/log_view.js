// Turns a log's chunks into lines on the page, and keeps only so many of them.

import { AnsiReader, paint } from "./ansi.js";
import { viewerZone } from "./zone.js";

const MAX_LINES = 5000;
const MAX_WEIGHT = 1_200_000; // In characters.
const PIECE_WEIGHT = 20; // A coloured piece costs an element, however short it is.
const ROW_WEIGHT = 20_000; // A heavier line goes on in a new row, so that its start can be dropped.
const STREAM_TAGS = { stderr: "stderr", system: "tickwork" };

const clock = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium", timeZone: viewerZone() });

export class LogView {
  /** Whether earlier output has been left out. */
  isCut = false;

  #element;
  #lines = [];
  #changed = new Set();
  #streams = new Map();

  constructor(element) {
    this.#element = element;
    element.replaceChildren();
  }

  get isEmpty() {
    return this.#lines.length === 0;
  }

  add(chunks) {
    for (const chunk of chunks) {
      const stream = this.#streamOf(chunk);
      for (const [text, style] of stream.reader.read(chunk.text)) {
        for (const part of text.split(/([\r\n])/)) this.#write(stream, chunk, part, style);
      }
      this.#dropAllBut(MAX_LINES);
    }
    this.#dropAllBut(this.#countThatFits());
    this.#draw();
  }

  // Streams interleave in the middle of lines, so each has its own open line and style.
  #streamOf({ stream: name, thread }) {
    if (!this.#streams.has(name)) this.#streams.set(name, { reader: new AnsiReader() });
    const stream = this.#streams.get(name);
    if (stream.line?.thread !== thread || name === "system") stream.line = null;
    return stream;
  }

  #write(stream, chunk, part, style) {
    if (part === "") return;
    if (part === "\r") {
      stream.returned = true;
      return;
    }
    const isFull = stream.line?.weight >= ROW_WEIGHT && part !== "\n";
    if (!stream.line || stream.line.isDropped || isFull) stream.line = this.#newLine(chunk);
    const line = stream.line;
    if (part === "\n") {
      stream.line = null;
    } else {
      // After a carriage return a progress bar writes over its line.
      if (stream.returned) Object.assign(line, { pieces: [], weight: 0 });
      line.pieces.push([part, style]);
      line.weight += part.length + PIECE_WEIGHT;
      if (line.row) this.#changed.add(line);
    }
    stream.returned = false;
  }

  #newLine({ at, stream, thread }) {
    const line = { at, stream, thread, pieces: [], weight: 0, row: null, isDropped: false };
    this.#lines.push(line);
    return line;
  }

  #countThatFits() {
    let weight = 0;
    const lastOver = this.#lines.findLastIndex((line) => (weight += line.weight) > MAX_WEIGHT);
    return Math.max(1, this.#lines.length - lastOver - 1);
  }

  #dropAllBut(count) {
    for (const line of this.#lines.splice(0, this.#lines.length - count)) {
      line.isDropped = this.isCut = true;
      line.row?.remove();
    }
  }

  #draw() {
    for (const line of this.#changed) fill(line);
    this.#changed.clear();
    const fresh = this.#lines.filter((line) => !line.row);
    for (const line of fresh) {
      line.row = emptyRow(line);
      fill(line);
    }
    this.#element.append(...fresh.map((line) => line.row));
  }
}

function emptyRow({ at, stream, thread }) {
  const row = document.createElement("div");
  row.className = `line ${stream}`;
  row.dataset.time = clock.format(new Date(at));
  const text = row.appendChild(document.createElement("span"));
  const tag = [STREAM_TAGS[stream], thread].filter(Boolean).join(" · ");
  if (tag) text.dataset.tag = tag;
  return row;
}

function fill({ row, pieces }) {
  row.firstChild.replaceChildren(...pieces.map(([text, style]) => paint(text, style)));
}
