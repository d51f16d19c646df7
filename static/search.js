// Makes a combobox of the masthead's search field. The focus stays in the field while the arrows move through the options.

const TYPING_PAUSE = 120;

function enhance(form) {
  const field = form.elements.q;
  const list = form.querySelector("[role=listbox]");
  const status = form.querySelector("[role=status]");
  const options = () => [...list.querySelectorAll("[role=option]")];
  const chosen = () => list.querySelector("[aria-selected=true]");
  let pending;

  function choose(option) {
    for (const other of options()) other.ariaSelected = other === option;
    if (option) field.setAttribute("aria-activedescendant", option.id);
    else field.removeAttribute("aria-activedescendant");
    option?.scrollIntoView({ block: "nearest" });
  }

  function show(groups, summary) {
    list.replaceChildren(...groups);
    list.hidden = groups.length === 0;
    list.scrollTop = 0;
    field.ariaExpanded = !list.hidden;
    status.textContent = summary;
    choose(options()[0]);
  }

  function close() {
    pending?.abort();
    show([], "");
  }

  async function suggest() {
    if (!field.value.trim()) return close();
    pending?.abort();
    choose(null); // otherwise a quick Enter would open a result for the previous text
    const { signal } = (pending = new AbortController());
    await new Promise((resolve) => setTimeout(resolve, TYPING_PAUSE));
    // A redirect leads to the sign-in page.
    const answer = await fetch(`${form.dataset.suggest}?${new URLSearchParams({ q: field.value })}`, { signal, redirect: "error" })
      .then((response) => (response.ok ? response.text() : ""))
      .catch(() => "");
    if (signal.aborted) return;
    if (!answer) return show([], "The search did not answer. Press Enter to try again.");
    const { content } = Object.assign(document.createElement("template"), { innerHTML: answer });
    show(content.querySelectorAll("[role=group]"), content.querySelector("[role=status]").textContent);
  }

  function move(step) {
    if (list.hidden) return suggest();
    const all = options();
    const from = chosen() ? all.indexOf(chosen()) : Math.min(-step, 0);
    choose(all.at((from + step) % all.length));
  }

  field.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    if (event.key === "ArrowDown") move(1);
    else if (event.key === "ArrowUp") move(-1);
    else if (event.key === "Enter" && chosen()) chosen().click();
    else if (event.key === "Escape" && status.textContent) close();
    else return;
    event.preventDefault();
  });
  field.addEventListener("input", suggest);
  field.addEventListener("blur", close);
  list.addEventListener("mousedown", (event) => event.preventDefault()); // otherwise the field's blur would close the list before the click

  document.addEventListener("keydown", (event) => {
    const command = event.ctrlKey || event.metaKey;
    const typing = event.target.matches("input:not([type=checkbox]), textarea, select");
    if (event.altKey || !(command ? event.key === "k" : event.key === "/" && !typing)) return;
    event.preventDefault();
    field.focus();
    field.select();
  });

  Object.assign(field, { role: "combobox", ariaAutoComplete: "list", ariaExpanded: false, ariaKeyShortcuts: "/ Control+K Meta+K" });
  field.setAttribute("aria-controls", list.id);
}

const finder = document.getElementById("finder"); // there is none before sign-in
if (finder) enhance(finder);
