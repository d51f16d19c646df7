// Edits the document to match HTML that the server sent.

import { showTimes } from "./time.js";

// parse rewrites the times first, so that what has not changed is equal to what is shown.
export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  showTimes(template.content);
  return template.content;
}

// matchChildren reuses each node that it can, so focus, typed text and scroll position stay.
export function matchChildren(parent, wanted) {
  const key = (node) => node.nodeName + (node.getAttribute?.("id") ?? "");
  const spare = Map.groupBy(parent.childNodes, key);
  const pairs = [...wanted.childNodes].map((node) => [spare.get(key(node))?.shift(), node]);
  for (const unused of spare.values()) unused.forEach((node) => node.remove());

  pairs.forEach(([old, node], i) => {
    if (old) match(old, node);
    if (parent.childNodes[i] !== (old ?? node)) parent.insertBefore(old ?? node, parent.childNodes[i] ?? null);
  });
}

export function match(old, node) {
  if (old.isEqualNode(node)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = node.nodeValue;
    return;
  }
  if (old.matches("textarea, output, input:not([type=hidden])")) return;
  for (const name of new Set([...old.getAttributeNames(), ...node.getAttributeNames()])) {
    const value = node.getAttribute(name);
    if (name === "open" || name === "selected" || value === old.getAttribute(name)) continue; // the first two are the reader's
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  matchChildren(old, node);
}
