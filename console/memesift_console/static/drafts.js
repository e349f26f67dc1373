// Carry what was typed in a form over to the page that has refused it.

const isTyped = (field) => field.name && field.matches("input, textarea, select") && field.type !== "hidden";
const fieldsOf = (form) => [...form.elements].filter(isTyped);

// A chosen file cannot be written into another page, and a password must not be.
export const canBeCarried = (form) =>
  !fieldsOf(form).some((field) => ["file", "password"].includes(field.type) && field.value);

function copy(field, twin) {
  if (field.matches("textarea")) twin.textContent = field.value;
  else if (field.matches("select")) {
    const chosen = [...field.selectedOptions].map((each) => each.value);
    for (const each of twin.options) each.toggleAttribute("selected", chosen.includes(each.value));
  } else if (["checkbox", "radio"].includes(field.type)) twin.toggleAttribute("checked", field.checked);
  else twin.setAttribute("value", field.value);
}

export function carry(form, page) {
  const alike = (within) => [...within.forms].filter((each) => each.getAttribute("action") === form.getAttribute("action"));
  const twin = alike(page)[alike(document).indexOf(form)];
  const unfilled = twin ? fieldsOf(twin) : [];
  for (const field of fieldsOf(form)) {
    const at = unfilled.findIndex((each) => each.name === field.name && each.type === field.type);
    if (at >= 0) copy(field, ...unfilled.splice(at, 1));
  }
}
