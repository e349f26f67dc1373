// What every page shares: blurred pictures, the keys of the current card, and its buttons.

import { field, offers } from "./card.js";
import { isStrayClick, noteOtherKey, sayIgnored } from "./doubling.js";
import { pass } from "./escalate.js";
import { say } from "./news.js";
import { decide, showAfresh, split, undo } from "./single.js";

const grey = document.getElementById("grey");
const current = () => document.querySelector(".card.current");

// The queue replaces these. `controls` gives the element whose fields and buttons the keys use.
export const hooks = { decide, controls: current, passed: (_, words) => showAfresh(words) };

function setGrey(on) {
  grey.checked = on;
  localStorage.setItem("grey", on ? "yes" : "");
  document.body.classList.toggle("grey", on);
}

function choose(name, value) {
  const select = field(hooks.controls(), name);
  if (select && offers(select, value)) select.value = value;
  else if (select) say(`This card cannot have that ${name}.`);
}

function chooseCategory(nth) {
  const options = [...(field(hooks.controls(), "category")?.options ?? [])];
  choose("category", options.filter((each) => each.value)[nth]?.value);
}

function togglePictures(buttons) {
  const show = [...buttons].some((each) => each.ariaPressed !== "true");
  for (const each of buttons) each.ariaPressed = String(show);
}

const press = (action) => hooks.controls()?.querySelector(`[data-do="${action}"]`)?.click();

export const keys = {
  g: () => setGrey(!grey.checked),
  v: () => togglePictures(current()?.querySelectorAll("button.picture") ?? []),
  a: () => press("allow"),
  r: () => press("remove"),
  n: () => field(hooks.controls(), "note")?.focus(),
  "!": () => current()?.querySelector('[data-pass="up"]')?.click(),
  s: () => document.getElementById("split")?.click(),
  p: () => choose("scope", "post"),
  c: () => choose("scope", "channel"),
  e: () => choose("scope", "everywhere"),
  ...Object.fromEntries([1, 2, 3, 4, 5, 6, 7, 8, 9].map((n) => [n, () => chooseCategory(n - 1)])),
};

document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (button?.matches(".picture")) button.ariaPressed = String(button.ariaPressed !== "true");
  if (!button?.matches("[data-do], [data-undo], [data-split], [data-pass]")) return;
  if (isStrayClick(event)) sayIgnored();
  else if (button.dataset.do) hooks.decide(button.closest(".card"), button.dataset.do);
  else if (button.dataset.pass) pass(button.closest(".card"), button.dataset.pass === "back", hooks.passed);
  else if (button.dataset.undo) undo(Number(button.dataset.undo));
  else split(JSON.parse(button.dataset.split), JSON.parse(button.dataset.image));
});
document.addEventListener("keydown", (event) => {
  const typing = event.target.closest('input:not([type="checkbox"]), textarea, select');
  if (typing?.closest(".controls") && ["Enter", "Escape"].includes(event.key)) typing.blur();
  const held = event.repeat && !"jk".includes(event.key);
  const elsewhere = typing || event.ctrlKey || event.metaKey || event.altKey;
  if (held || elsewhere || document.querySelector("dialog[open]") || !keys[event.key]) return;
  event.preventDefault();
  if (!"ar".includes(event.key)) noteOtherKey();
  keys[event.key]();
});
grey.addEventListener("change", () => setGrey(grey.checked));
setGrey(Boolean(localStorage.getItem("grey")));
