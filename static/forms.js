// Copy buttons, and forms that answer while someone types.

import { match, parse } from "./match.js";

const TYPING_PAUSE = 200;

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

document.addEventListener("input", ({ target }) => target.form?.dataset.refresh && refresh(target.form));
document.addEventListener("click", ({ target }) => target.matches(".copy") && copy(target));
