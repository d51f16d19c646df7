// Keeps a page current. The server sends the page's whole content after each
// change, and this script edits the document to match. Every page works without it.

const content = document.getElementById("content");
const SIGNED_OUT = 4401;
const LONGEST_SILENCE = 40_000; // the server speaks at least every 15 s
const TYPING_PAUSE = 200;

// Ages follow the server's clock, since the browser's may be wrong.
const clockOffset = Number(document.body.dataset.now) - Date.now();

function connect(failures) {
  const url = new URL("/ws", location.href.replace(/^http/, "ws"));
  url.searchParams.set("page", content.dataset.live);
  const socket = new WebSocket(url);
  let silence = setTimeout(lost, LONGEST_SILENCE);

  function lost(event) {
    clearTimeout(silence);
    socket.onclose = socket.onmessage = null;
    socket.close();
    const signedOut = event?.code === SIGNED_OUT;
    document.body.dataset.socket = signedOut ? "signed-out" : "lost";
    if (!signedOut) setTimeout(connect, Math.min(500 * 2 ** failures, 5000), failures + 1);
  }

  socket.onclose = lost;
  socket.onmessage = ({ data }) => {
    failures = 0;
    clearTimeout(silence);
    silence = setTimeout(lost, LONGEST_SILENCE);
    document.body.dataset.socket = "live";
    if (data) show(data);
  };
}

function show(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  tick(template.content);
  const focused = document.activeElement;
  matchChildren(content, template.content);
  if (focused !== document.activeElement) focused.focus({ preventScroll: true }); // it was moved
}

// matchChildren reuses each node that it can, so focus, typed text and scroll position stay.
function matchChildren(parent, wanted) {
  const key = (node) => node.nodeName + (node.getAttribute?.("id") ?? "");
  const spare = Map.groupBy(parent.childNodes, key);
  const pairs = [...wanted.childNodes].map((node) => [spare.get(key(node))?.shift(), node]);
  for (const unused of spare.values()) unused.forEach((node) => node.remove());

  pairs.forEach(([old, node], i) => {
    if (old) match(old, node);
    if (parent.childNodes[i] !== (old ?? node)) parent.insertBefore(old ?? node, parent.childNodes[i] ?? null);
  });
}

function match(old, node) {
  if (old.isEqualNode(node)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = node.nodeValue;
    return;
  }
  if (old.matches("textarea, input:not([type=hidden])")) return;
  for (const name of new Set([...old.getAttributeNames(), ...node.getAttributeNames()])) {
    const value = node.getAttribute(name);
    if (name === "open" || name === "selected" || value === old.getAttribute(name)) continue; // the first two are the reader's
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  matchChildren(old, node);
}

// span writes a duration as the server's fleet.Span does.
function span(milliseconds) {
  const s = Math.max(Math.floor(milliseconds / 1000), 0);
  if (s < 60) return `${s} s`;
  if (s < 3600) return `${Math.floor(s / 60)} min`;
  if (s < 48 * 3600) return `${Math.floor(s / 3600)} h ${Math.floor(s / 60) % 60} min`;
  return `${Math.floor(s / 86400)} days`;
}

function tick(root) {
  for (const time of root.querySelectorAll("time[data-since]")) {
    const text = span(Date.now() + clockOffset - Date.parse(time.dateTime)) + time.dataset.since;
    if (time.textContent !== text) time.textContent = text;
  }
}

// copy selects the text first: over plain HTTP there is no clipboard API, and if the old command fails too, Ctrl+C still works.
async function copy(button) {
  const text = button.closest(".snippet").querySelector("pre");
  getSelection().selectAllChildren(text);
  const copied = await (navigator.clipboard?.writeText(text.textContent) ?? Promise.reject()).then(() => true, () => document.execCommand("copy"));
  button.textContent = copied ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

// refresh asks the server what a form's fields come to, and changes only the parts that say so. A newer question cancels an older one.
let asking;
async function refresh(form) {
  asking?.abort();
  const { signal } = (asking = new AbortController());
  await new Promise((resolve) => setTimeout(resolve, TYPING_PAUSE));
  const answer = await fetch(form.dataset.refresh, { method: "POST", body: new URLSearchParams(new FormData(form)), signal })
    .then((response) => (response.ok ? response.text() : ""))
    .catch(() => "");
  if (signal.aborted) return;
  const template = document.createElement("template");
  template.innerHTML = answer;
  form.classList.toggle("outdated", !answer); // which brings back the button that does the same
  for (const part of template.content.querySelectorAll("[data-refreshed]")) match(document.getElementById(part.id), part);
}

content.addEventListener("input", ({ target }) => target.form?.dataset.refresh && refresh(target.form));
content.addEventListener("click", ({ target }) => target.matches(".copy") && copy(target));
setInterval(tick, 1000, document);
if (content.dataset.live) connect(0);
