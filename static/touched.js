// Tells whether a form holds the user's own input.

const FIELDS = "textarea, select, input:not([type=hidden])";

function differs(field) {
  if (field.matches("select")) {
    const options = [...field.options];
    return options.length > 0 && field.selectedIndex !== Math.max(0, options.findLastIndex((option) => option.defaultSelected));
  }
  if (field.matches("[type=checkbox], [type=radio]")) return field.checked !== field.defaultChecked;
  return field.value !== field.defaultValue || field.validity.badInput; // half a date has no value yet
}

// edited reports whether a field differs from what the server filled in.
export const edited = (form) => [...form.querySelectorAll(FIELDS)].some(differs);

// After a rejected submission, the server refills the form with what the user typed.
const action = document.getElementById("main").dataset.sent;
const sentTo = (element) => (element.getAttribute("formaction") ?? element.getAttribute("action")).split(/[?#]/)[0] === action;
const refilled = new WeakSet([...document.querySelectorAll("form[method=post], [formaction]")].filter(sentTo).map((element) => element.closest("form")));

export const touched = (form) => edited(form) || (refilled.has(form) && form.querySelector(FIELDS) !== null);
