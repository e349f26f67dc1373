// What every page shares: blurred pictures, the keys of the current card, undo and split.

import { agreed, call, confirmed, decisionOf, reporting } from "./deciding.js";

const grey = document.getElementById("grey");
const current = (selector) => document.querySelector(`.card.current ${selector}`);

function setGrey(on) {
  grey.checked = on;
  localStorage.setItem("grey", on ? "yes" : "");
  document.body.classList.toggle("grey", on);
}

function choose(name, value) {
  const options = [...(current(`[name="${name}"]`)?.options ?? [])];
  const option = options[value] ?? options.find((each) => each.value === value);
  if (option) option.selected = true;
}

export const keys = {
  g: () => setGrey(!grey.checked),
  v: () => current("button.picture")?.click(),
  a: () => current('[data-do="allow"]')?.click(),
  r: () => current('[data-do="remove"]')?.click(),
  n: () => current('[name="note"]')?.focus(),
  s: () => document.getElementById("split")?.click(),
  p: () => choose("scope", "post"),
  c: () => choose("scope", "channel"),
  e: () => choose("scope", "everywhere"),
  ...Object.fromEntries([1, 2, 3, 4, 5].map((n) => [n, () => choose("category", n - 1)])),
};

// The queue replaces this with one that needs no reload.
export const hooks = {
  async decide(card, action) {
    const decision = decisionOf(card, action);
    if (await agreed([decision])) await call("decide", decision).then(() => location.reload());
  },
};

async function clicked({ target }) {
  const button = target.closest("button");
  if (button?.matches(".picture")) {
    button.ariaPressed = String(button.ariaPressed !== "true");
  } else if (button?.dataset.do) {
    await hooks.decide(button.closest(".card"), button.dataset.do);
  } else if (button?.dataset.undo) {
    await call("undo", { decision: Number(button.dataset.undo) });
    location.reload();
  } else if (button?.dataset.split) {
    const consequence = "Its picture leaves this group for good, and the group's decisions with it.";
    if (!(await confirmed("Split it off?", consequence))) return;
    await call("split", { id: JSON.parse(button.dataset.split) });
    location.reload();
  }
}

document.addEventListener("click", reporting(clicked));
document.addEventListener("keydown", (event) => {
  const typing = event.target.closest('input:not([type="checkbox"]), textarea, select');
  if (typing?.closest(".card") && ["Enter", "Escape"].includes(event.key)) typing.blur();
  const held = event.repeat && !"jk".includes(event.key);
  const elsewhere = typing || event.ctrlKey || event.metaKey || event.altKey;
  if (held || elsewhere || document.querySelector("dialog[open]") || !keys[event.key]) return;
  event.preventDefault();
  keys[event.key]();
});
grey.addEventListener("change", () => setGrey(grey.checked));
setGrey(Boolean(localStorage.getItem("grey")));
