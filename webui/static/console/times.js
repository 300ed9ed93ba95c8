// Keeps "in 5 minutes" true between refreshes, in the words of the `relative` template tag.

const UNITS = Object.entries({ day: 86_400, hour: 3600, minute: 60, second: 1 });
const english = new Intl.RelativeTimeFormat("en");

// Times follow the server's clock, as the browser's may be wrong.
let serverLead = 0;

export function setServerTime(text) {
  serverLead = Date.parse(text) - Date.now();
}

function inWords(ahead) {
  if (Math.abs(ahead) < 1) return "now";
  const [unit, size] = UNITS.find(([, size]) => Math.abs(ahead) >= 2 * size) ?? UNITS.at(-1);
  return english.format(Math.round(ahead / size), unit);
}

function tick() {
  if (document.hidden) return;
  for (const time of document.querySelectorAll("time[data-relative]")) {
    const words = inWords((Date.parse(time.dateTime) - Date.now() - serverLead) / 1000);
    if (time.textContent === words || getSelection().containsNode(time, true)) continue;
    time.firstChild.data = words;
  }
}

setInterval(tick, 1000);
