// Keeps a page current. The server sends the page's whole content, and then what differs after each change.

import { matchChildren, parse } from "./match.js";

const content = document.getElementById("content");
const SIGNED_OUT = 4401;
const LONGEST_SILENCE = 40_000; // the server sends a heartbeat every 15 s

function connect(failures) {
  const url = new URL("/ws", location.href.replace(/^http/, "ws"));
  url.searchParams.set("page", content.dataset.live);
  url.searchParams.set("delta", "1");
  const socket = new WebSocket(url);
  socket.binaryType = "arraybuffer";
  let html = ""; // as last sent on this socket
  let silence = setTimeout(lost, LONGEST_SILENCE);

  async function lost(event) {
    clearTimeout(silence);
    socket.onclose = socket.onmessage = null;
    socket.close();
    document.body.dataset.socket = "lost";
    if (event?.code === SIGNED_OUT || (failures > 0 && (await isSignedOut()))) document.body.dataset.socket = "signed-out";
    else setTimeout(connect, Math.min(500 * 2 ** failures, 5000), failures + 1);
  }

  socket.onclose = lost;
  socket.onmessage = ({ data }) => {
    failures = 0;
    clearTimeout(silence);
    silence = setTimeout(lost, LONGEST_SILENCE);
    document.body.dataset.socket = "live";
    if (data === "") return; // the heartbeat
    html = typeof data === "string" ? data : applyDelta(html, data);
    show(html);
  };
}

// A delta is a JSON array of the new content's parts: each is text, or the start and end of some bytes of the old content.
function applyDelta(html, delta) {
  const old = new TextEncoder().encode(html);
  const decoder = new TextDecoder();
  const parts = JSON.parse(decoder.decode(delta));
  return parts.map((part) => (typeof part === "string" ? part : decoder.decode(old.subarray(...part)))).join("");
}

// Browsers hide why a handshake failed, so a plain request checks whether the session ended while the socket was down.
async function isSignedOut() {
  const answer = await fetch("/ws", { signal: AbortSignal.timeout(5000) }).catch(() => null);
  return answer?.status === 401;
}

function show(html) {
  const focused = document.activeElement;
  matchChildren(content, parse(html));
  if (focused !== document.activeElement) focused.focus({ preventScroll: true }); // moving an element takes away its focus
}

if (content.dataset.live) connect(0);
