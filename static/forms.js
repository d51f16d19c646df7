// Copy buttons, popovers, and what forms gain from a script.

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

// refresh asks the server what a form's fields come to, and changes only the parts that say so. A newer question cancels an older one.
let asking;
async function refresh(form) {
  asking?.abort();
  const { signal } = (asking = new AbortController());
  await new Promise((resolve) => setTimeout(resolve, TYPING_PAUSE));
  const answer = await fetch(form.dataset.refresh, { method: "POST", headers: { "X-Requested-With": "fetch" }, body: new URLSearchParams(new FormData(form)), signal })
    .then((response) => (response.ok ? response.text() : ""))
    .catch(() => "");
  if (signal.aborted) return;
  form.classList.toggle("outdated", !answer); // which brings back the button that does the same
  for (const part of parse(answer).querySelectorAll("[data-refreshed]")) match(document.getElementById(part.id), part);
}

// closePopovers keeps what was typed in them, and gives the focus back to the button that opened the one which had it.
function closePopovers(event) {
  if (event.key !== "Escape" || event.defaultPrevented || event.isComposing) return;
  for (const popover of document.querySelectorAll("details.confirm[open]")) {
    if (popover.contains(document.activeElement)) popover.querySelector("summary").focus();
    popover.open = false;
  }
}

// A live update brings no nonce, and a page that Back restores has used its own. So the script has one for each showing of the page.
const newNonce = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
let nonce = newNonce();

let submittedAt = 0; // time counts from the click that led to this page
function beforeSubmit({ target: form, timeStamp }) {
  asking?.abort();
  submittedAt = timeStamp;
  if (form.elements.nonce) form.elements.nonce.value = nonce;
}

// The server knows the same form when it comes twice. But by the second click, Resume may stand where Pause stood.
function ignoreSecondClick(event) {
  const submits = event.target.closest("button")?.type === "submit" && event.timeStamp - submittedAt < DOUBLE_CLICK;
  if (event.detail > 1 && (submits || event.target.closest("details.confirm[open] > summary"))) event.preventDefault();
}

// signInAgain sends the form that is being filled in, since the server then keeps its text through the sign-in.
// Without its token the form cannot take effect, even if another tab has signed in meanwhile.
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
