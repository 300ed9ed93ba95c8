// Gives each form that is sent an intent. The server carries out one intent once: see once.py.
//
// A form keeps its intent through Back and a reload, until it is opened anew or answered in place.
// An action button keeps it only until an answer is seen, so that to press it again is a new wish.

const DOUBLE_PRESS = 500;
// Touch screens do not count clicks, so there a double one is known by its time and place.
const DOUBLE_TAP = { time: 300, distance: 2 };
// The server has warned that the first answer is not known. To go on after that is a new wish.
const SENT_BEFORE = 425;

const OF_BUTTONS = "tickwork.intents";
const OF_FORMS = `tickwork.intents ${location.pathname}${location.search}`;
const SENDING_CLICK = "tickwork.click";

let click; // The latest, unless a key has pressed a button or typed since.
let sent; // The latest form that was sent, unless some typing has followed it.

const read = (key) => JSON.parse(sessionStorage.getItem(key)) ?? {};
const write = (key, value) => sessionStorage.setItem(key, JSON.stringify(value));
const isPost = (form) => form?.getAttribute("method") === "post";
const timeOf = (event) => performance.timeOrigin + event.timeStamp;
const newIntent = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

function drop(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

// By the second click, another button may be under the pointer: Resume for Pause, or on a new page.
function dropSecondClick(event) {
  click = event.detail ? { x: event.screenX, y: event.screenY, at: timeOf(event) } : undefined;
  if (!click) return;
  const first = read(SENDING_CLICK);
  const [pause, distance] = [click.at - first.at, Math.hypot(click.x - first.x, click.y - first.y)];
  const sends = isPost(event.target.closest("button:not([type=button])")?.form);
  const isCounted = event.detail > 1 && (sends || pause < DOUBLE_PRESS);
  if (isCounted || (pause < DOUBLE_TAP.time && distance <= DOUBLE_TAP.distance)) drop(event);
}

function addIntent(event) {
  const { target: form, submitter } = event;
  if (!isPost(form)) return;
  const address = submitter?.getAttribute("formaction") ?? form.getAttribute("action") ?? "";
  const isSecondPress = sent?.address === address && timeOf(event) - sent.at < DOUBLE_PRESS;
  // The answer has replaced the form, and may show a secret that a second answer would take away.
  if (isSecondPress && !click && !sent.form.isConnected) return drop(event);
  if (submitter?.dataset.confirm && !confirm(submitter.dataset.confirm)) return drop(event);

  const key = form.getAttribute("id") === "act" ? OF_BUTTONS : OF_FORMS;
  const intent = isSecondPress ? sent.intent : (read(key)[address] ?? newIntent());
  write(key, { ...read(key), [address]: intent });
  write(SENDING_CLICK, click ?? {});
  sent = { form, address, intent, at: timeOf(event) };
  form.querySelector("[name=intent]")?.remove();
  form.append(Object.assign(document.createElement("input"), { type: "hidden", name: "intent", value: intent }));
}

function endIntent({ detail: { xhr, requestConfig } }) {
  const intent = requestConfig.formData.get("intent");
  const isAnswered = xhr.status < 400 && !xhr.getResponseHeader("HX-Redirect");
  if (!intent || !(isAnswered || xhr.status === SENT_BEFORE)) return;
  for (const key of [OF_BUTTONS, OF_FORMS]) {
    write(key, Object.fromEntries(Object.entries(read(key)).filter(([, each]) => each !== intent)));
  }
}

function noteTyping() {
  click = sent = undefined;
  sessionStorage.removeItem(SENDING_CLICK);
}

document.addEventListener("click", dropSecondClick, { capture: true });
document.addEventListener("submit", addIntent, { capture: true });
document.addEventListener("input", noteTyping);
document.addEventListener("htmx:beforeOnLoad", endIntent);

// A page without a form is an error page, which leaves open what became of the request.
const isOpenedAnew = performance.getEntriesByType("navigation")[0]?.type === "navigate";
if (isOpenedAnew && [...document.forms].some(isPost)) {
  for (const key of [OF_BUTTONS, OF_FORMS]) sessionStorage.removeItem(key);
}
if (document.getElementById("sent-before")) {
  for (const key of Object.keys(sessionStorage)) key.startsWith(OF_BUTTONS) && sessionStorage.removeItem(key);
}
