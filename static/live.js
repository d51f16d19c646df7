// Keeps a page current. The server sends the page's whole content after each change.

import { matchChildren, parse } from "./match.js";

const content = document.getElementById("content");
const SIGNED_OUT = 4401;
const LONGEST_SILENCE = 40_000; // the server speaks at least every 15 s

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
  const focused = document.activeElement;
  matchChildren(content, parse(html));
  if (focused !== document.activeElement) focused.focus({ preventScroll: true }); // it was moved
}

if (content.dataset.live) connect(0);
