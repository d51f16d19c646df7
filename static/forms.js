// Copy buttons, popovers, and progressive enhancement of forms.

import { match, parse } from "./match.js";
import { touched } from "./touched.js";

const TYPING_PAUSE = 200;
const DOUBLE_CLICK = 1000;

// copy selects the text first: over plain HTTP there is no clipboard API, and if the old command fails too, Ctrl+C still works.
async function copy(button) {
  const text = button.closest(".snippet").querySelector("pre");
  getSelection().selectAllChildren(text);
  const copied = await (navigator.clipboard?.writeText(text.textContent) ?? Promise.reject()).then(() => true, () => document.execCommand("copy"));
  button.textContent = copied ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

// refresh has the server render the form with its current values, and updates the parts marked data-refreshed. A new request cancels the last.
let pending;
async function refresh(form) {
  pending?.abort();
  const { signal } = (pending = new AbortController());
  await new Promise((resolve) => setTimeout(resolve, TYPING_PAUSE));
  const answer = await fetch(form.dataset.refresh, { method: "POST", headers: { "X-Requested-With": "fetch" }, body: new URLSearchParams(new FormData(form)), signal })
    .then((response) => (response.ok ? response.text() : ""))
    .catch(() => "");
  if (signal.aborted) return;
  form.classList.toggle("outdated", !answer); // shows the button that refreshes the form manually
  for (const part of parse(answer).querySelectorAll("[data-refreshed]")) match(document.getElementById(part.id), part);
}

// closePopovers closes popovers on Escape. It keeps their typed text, and returns the focus to the button that opened the focused one.
function closePopovers(event) {
  if (event.key !== "Escape" || event.defaultPrevented || event.isComposing) return;
  for (const popover of document.querySelectorAll("details.confirm[open]")) {
    if (popover.contains(document.activeElement)) popover.querySelector("summary").focus();
    popover.open = false;
  }
}

// Live updates carry no nonce, and a page restored by Back has already used its own. So the script makes one each time the page is shown.
const newNonce = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
let nonce = newNonce();

let submittedAt = 0; // 0 is when this page began to load, so the click that led here counts too
function beforeSubmit({ target: form, timeStamp }) {
  pending?.abort();
  submittedAt = timeStamp;
  if (form.elements.nonce) form.elements.nonce.value = nonce;
}

// The server deduplicates a form that is sent twice. But by the second click, another button may be in the same place, such as Resume after Pause.
function ignoreSecondClick(event) {
  const submits = event.target.closest("button")?.type === "submit" && event.timeStamp - submittedAt < DOUBLE_CLICK;
  if (event.detail > 1 && (submits || event.target.closest("details.confirm[open] > summary"))) event.preventDefault();
}

// signInAgain submits the form being edited, so that the server keeps its text through the sign-in.
// The CSRF token is cleared so that the form cannot take effect, even if another tab has signed in meanwhile.
let lastEdited;
function signInAgain(event) {
  const forms = [...document.querySelectorAll("#content form[method=post]")].filter(touched);
  const form = forms.includes(lastEdited) ? lastEdited : forms[0];
  if (!form || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  form.elements.csrf.value = "";
  form.submit();
}

addEventListener("pageshow", ({ persisted }) => persisted && (nonce = newNonce()));
document.getElementById("sign-in-again").addEventListener("click", signInAgain);
document.addEventListener("submit", beforeSubmit);
document.addEventListener("click", ignoreSecondClick);
document.addEventListener("keydown", closePopovers);
document.addEventListener("input", ({ target }) => {
  lastEdited = target.form;
  if (target.form?.dataset.refresh) refresh(target.form);
});
document.addEventListener("click", ({ target }) => target.matches(".copy") && copy(target));
