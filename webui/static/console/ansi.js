// Reads a terminal's escape sequences: colours and emphasis are kept, and the rest is dropped.

const SEQUENCE = /\x1b(?:\[([0-?]*)[ -/]*([@-~])|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])?/g;
const UNFINISHED = /\x1b(?:\[[0-?]{0,64}[ -/]{0,4}|\][^\x07\x1b\n]{0,2048}\x1b?|[ -/]{0,4})$/;
const CONTROLS = /[\x00-\x08\x0a-\x1f\x7f]/g;

const EMPHASIS = {
  1: { bold: true },
  2: { dim: true },
  3: { italic: true },
  4: { underline: true },
  7: { inverse: true },
  22: { bold: false, dim: false },
  23: { italic: false },
  24: { underline: false },
  27: { inverse: false },
  39: { ink: null },
  49: { ground: null },
};

function paletteColour(index) {
  if (index < 16) return `var(--ansi-${index})`;
  if (index > 231) return rgb(Array(3).fill(8 + (index - 232) * 10));
  const steps = [36, 6, 1].map((size) => Math.floor((index - 16) / size) % 6);
  return rgb(steps.map((step) => (step ? 55 + step * 40 : 0)));
}

function rgb(levels) {
  return `rgb(${levels.join(" ")})`;
}

// Takes the arguments of code 38 or 48 off the front of `codes`.
function takeColour(codes) {
  return codes.shift() === 5 ? paletteColour(codes.shift()) : rgb(codes.splice(0, 3));
}

function restyle(style, parameters) {
  // The form with colons may have an empty slot for a colour space, as in 38:2::255:0:0.
  const codes = parameters.replaceAll("::", ":").split(/[;:]/).map(Number);
  let next = { ...style };
  while (codes.length) {
    const code = codes.shift();
    if (code === 0) next = {};
    else if (code === 38) next.ink = takeColour(codes);
    else if (code === 48) next.ground = takeColour(codes);
    else if (code >= 30 && code <= 37) next.ink = paletteColour(code - 30);
    else if (code >= 40 && code <= 47) next.ground = paletteColour(code - 40);
    else if (code >= 90 && code <= 97) next.ink = paletteColour(code - 82);
    else if (code >= 100 && code <= 107) next.ground = paletteColour(code - 92);
    else Object.assign(next, EMPHASIS[code]);
  }
  return next;
}

/** Returns the text as [text, style] pairs, and the style that it leaves for the next line. */
export function decode(output, style) {
  const text = output.replace(UNFINISHED, "");
  const pieces = [];
  let position = 0;
  const takeUpTo = (end) => pieces.push([text.slice(position, end).replace(CONTROLS, ""), style]);
  for (const match of text.matchAll(SEQUENCE)) {
    takeUpTo(match.index);
    position = match.index + match[0].length;
    if (match[2] === "m") style = restyle(style, match[1]);
  }
  takeUpTo(text.length);
  return [pieces.filter(([text]) => text), style];
}

/** Drops what a progress bar has written over after a carriage return, but for its last colours. */
export function overwrite(line) {
  const shows = (text) => decode(text, {})[0].length > 0;
  let [cut, end] = [line.lastIndexOf("\r"), line.length];
  while (cut > 0 && !shows(line.slice(cut, end))) [cut, end] = [line.lastIndexOf("\r", cut - 1), cut];
  if (cut <= 0) return line;
  const colours = line.slice(0, cut).match(/\x1b\[[\d;:]{0,40}m/g) ?? [];
  return `\r${colours.slice(-4).join("")}${line.slice(cut + 1)}`;
}

/** A node that shows the text, always as text, in its style. */
export function paint(text, style) {
  if (!Object.values(style).some(Boolean)) return document.createTextNode(text);
  const ink = style.inverse ? (style.ground ?? "var(--log-ground)") : style.ink;
  const ground = style.inverse ? (style.ink ?? "var(--log-text)") : style.ground;
  const span = document.createElement("span");
  span.textContent = text;
  Object.assign(span.style, {
    // The palette is pale, so on its colours only dark letters can be read.
    color: (ground?.startsWith("var(--ansi") ? "var(--log-ground)" : ink) ?? "",
    background: ground ?? "",
    fontWeight: style.bold ? "bold" : "",
    fontStyle: style.italic ? "italic" : "",
    opacity: style.dim ? "0.7" : "",
    textDecoration: style.underline ? "underline" : "",
  });
  return span;
}
