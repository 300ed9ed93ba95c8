// Keeps "in 5 minutes" and "1m30s" true between refreshes, in the words of the template tags `relative` and `elapsed`.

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

function asDuration(seconds) {
  const parts = UNITS.map(([unit, size]) => {
    const amount = Math.floor(seconds / size);
    seconds -= amount * size;
    return amount > 0 ? amount + unit[0] : "";
  });
  return parts.join("") || "0s";
}

function say(element, words) {
  if (element.textContent !== words && !getSelection().containsNode(element, true)) element.firstChild.data = words;
}

function tick() {
  if (document.hidden) return;
  const secondsUntil = (instant) => (Date.parse(instant) - Date.now() - serverLead) / 1000;
  for (const time of document.querySelectorAll("time[data-relative]")) say(time, inWords(secondsUntil(time.dateTime)));
  // Without the server, nobody knows whether a run still goes on.
  if (!document.getElementById("offline").hidden) return;
  for (const duration of document.querySelectorAll("[data-since]")) {
    say(duration, asDuration(Math.max(0, -secondsUntil(duration.dataset.since))));
  }
}

setInterval(tick, 1000);
