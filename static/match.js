// Edits the document to match HTML that the server sent.

import { showTimes } from "./time.js";
import { edited, touched } from "./touched.js";

// parse localizes the times first, so that unchanged nodes compare equal to those on the page.
export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  showTimes(template.content);
  return template.content;
}

// matchChildren reuses each node that it can, so focus, typed text and scroll position stay.
// keep is true inside a form that the user has touched, whose fields then stay as they are.
export function matchChildren(parent, wanted, keep = false) {
  const key = (node) => node.nodeName + (node.getAttribute?.("id") ?? node.getAttribute?.("name") ?? "");
  const spare = Map.groupBy(parent.childNodes, key);
  const pairs = [...wanted.childNodes].map((node) => [spare.get(key(node))?.shift(), node]);
  for (const unused of spare.values()) unused.forEach((node) => node.remove());

  pairs.forEach(([old, node], i) => {
    if (old) match(old, node, keep);
    if (parent.childNodes[i] !== (old ?? node)) parent.insertBefore(old ?? node, parent.childNodes[i] ?? null);
  });
}

export function match(old, node, keep = false) {
  if (old.isEqualNode(node)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = node.nodeValue;
    return;
  }
  const isForm = old.matches("form");
  if (isForm) keep = touched(old);
  // "seen" holds the values that the fields were filled from. It is kept with them, so that the server can detect a stale edit.
  if (old.matches(keep ? "output, textarea, input:not([type=hidden]), [name=seen]" : "output")) return;
  for (const name of new Set([...old.getAttributeNames(), ...node.getAttributeNames()])) {
    const value = node.getAttribute(name);
    if (name === "open" || (keep && name === "selected") || value === old.getAttribute(name)) continue; // the user controls open and selected
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  matchChildren(old, node, keep);
  if (isForm && !keep && edited(old)) old.reset(); // a field that was changed and changed back no longer follows its default
}
