// The selected cards, and the bar of controls that decides on all of them.

import { decisionOf, field, offers } from "./card.js";
import { deck, openCards } from "./deck.js";
import { counted } from "./news.js";

export const bar = document.getElementById("selection");
export const selected = () => openCards().filter((card) => field(card, "chosen")?.checked);

export function showSelection() {
  if (!bar) return;
  const count = selected().length;
  document.getElementById("selected").textContent = `${counted(count, "card")} selected`;
  bar.hidden = !count;
}

export function resetBar() {
  for (const each of bar.querySelectorAll("[name]")) each.value = "";
}

export function selectAll(on) {
  if (!bar) return;
  for (const card of openCards()) field(card, "chosen").checked = on;
  if (!on) resetBar();
  showSelection();
}

// Writes the bar's settings into the card's own fields, where they stay if the card is refused.
export function keepOnCard(card, decision) {
  for (const name of ["scope", "category", "note"]) {
    if (decision[name]) field(card, name).value = decision[name];
  }
  field(card, "chosen").checked = false;
}

// A card that cannot have the bar's scope is decided for its post alone, which is never wider.
export function selectedDecisionOf(card, action) {
  const own = decisionOf(card, action);
  const [scope, category, note] = ["scope", "category", "note"].map((e) => field(bar, e).value);
  return {
    ...own,
    scope: scope ? (offers(field(card, "scope"), scope) ? scope : "post") : own.scope,
    category: own.category && (category || own.category),
    note: [...new Set([note, own.note])].filter(Boolean).join(" · "),
  };
}

deck.addEventListener("change", ({ target }) => {
  showSelection();
  if (target.name === "chosen" && bar.hidden) resetBar();
});
document.getElementById("unselect")?.addEventListener("click", () => selectAll(false));
