// Makes an element like a fresh copy of itself, by changing only what differs.
//
// What stays in the page keeps its scroll position, focus and selection. A field that someone has
// typed in or ticked ignores its `value` and `checked` attributes, so it keeps that too.

const ROWS = "tr, li, article, details, form, label";
const MARKS = "[id], [name], [data-focus], [formaction], [href]";

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) return morphText(old, fresh);
  if (old.hasAttribute("hx-preserve")) return;
  morphAttributes(old, fresh);
  morphChildren(old, fresh);
}

/** What tells a control from the others in its region. */
export function markOf(element) {
  const [name, address] = [element.getAttribute("name"), element.getAttribute("formaction")];
  const choice = element.matches("button, [type=checkbox], [type=radio]") ? element.value : "";
  const field = name && `${address} ${name}=${choice}`;
  return element.id || element.dataset.focus || field || address || element.getAttribute("href");
}

// A row is known by its first mark, or a tick would pass to the row that takes its place.
function keyOf(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return node.nodeName;
  const marked = node.matches(ROWS) && !node.id ? node.querySelector(MARKS) : node;
  return `${node.nodeName} ${(marked && markOf(marked)) ?? ""}`;
}

function morphText(old, fresh) {
  const { isCollapsed, anchorNode, focusNode } = getSelection();
  const boundsSelection = !isCollapsed && (old === anchorNode || old === focusNode);
  if (old.data !== fresh.data && !boundsSelection) old.data = fresh.data;
}

function morphAttributes(old, fresh) {
  const names = new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()]);
  names.delete("open"); // Whether a <details> is open is for the reader to say.
  for (const name of names) {
    const value = fresh.getAttribute(name);
    if (value === null) old.removeAttribute(name);
    else if (value !== old.getAttribute(name)) old.setAttribute(name, value);
  }
}

function morphChildren(old, fresh) {
  const unused = Map.groupBy(old.childNodes, keyOf);
  const pairs = [...fresh.childNodes].map((child) => [unused.get(keyOf(child))?.shift(), child]);
  for (const child of [...unused.values()].flat()) child.remove();

  let next = old.firstChild;
  for (const [kept, child] of pairs) {
    if (kept) morph(kept, child);
    // To be moved costs an element its focus and selection, so the blanks between rows give way.
    if (kept?.nodeType === Node.ELEMENT_NODE) next = withBlanksPutOff(next, kept);
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? child, next);
  }
}

/** If nothing but text stands between `next` and `element`, put that text after the element. */
function withBlanksPutOff(next, element) {
  const texts = [];
  for (let node = next; node !== element; node = node.nextSibling) {
    if (node.nodeType === Node.ELEMENT_NODE) return next;
    texts.push(node);
  }
  element.after(...texts);
  return element;
}
