// Read a card's decision, put a notice on it, and replace it with a newer one.

import { element, say } from "./news.js";

const READING_MS = 1000;
const changedAt = new WeakMap();

export const field = (within, name) => within?.querySelector(`[name="${name}"]`);
export const offers = (select, value) => [...select.options].some((each) => each.value === value);

export function decisionOf(card, action) {
  const corrected = [...card.querySelectorAll('[name^="label-"]')].filter((each) => each.value);
  return {
    id: JSON.parse(card.dataset.id),
    token: card.dataset.token,
    action,
    scope: field(card, "scope").value,
    category: action === "remove" ? field(card, "category").value : null,
    image: field(card, "image")?.value ? Number(field(card, "image").value) : null,
    note: field(card, "note").value,
    labels: Object.fromEntries(corrected.map((each) => [each.name.slice(6), each.value])),
  };
}

export function notify(card, ...content) {
  const notice = card.querySelector(".notice");
  notice.replaceChildren(...content);
  notice.hidden = !content.length;
}

export const logInLink = () => element("a", "Log in in a new tab", { href: "/login", target: "_blank" });

export function notifyUnsaved(card, error) {
  const isPassing = error.status === 0 || error.status >= 500;
  const advice = error.status === 401 ? logInLink() : isPassing ? " It is safe to try again." : "";
  notify(card, `Not saved. ${error.message}`, advice);
}

export const markChanged = (card) => changedAt.set(card, performance.now());

// A press that was on its way when the card changed was meant for what it showed before.
export function refuseIfJustChanged(cards) {
  const isNew = cards.some((card) => performance.now() - changedAt.get(card) < READING_MS);
  if (isNew) say("Nothing was decided, because the card has just changed. Look at it again.");
  return isNew;
}

// Gives a card's newer form what the moderator has typed and chosen on the old one.
export function carryOver(old, fresh) {
  for (const before of old.querySelectorAll("[name]")) {
    const after = field(fresh, before.name);
    if (!after) continue;
    if (before.type === "checkbox") after.checked = before.checked;
    else if (!before.options) after.value = before.value;
    else if (!before.selectedOptions[0].defaultSelected && offers(after, before.value)) {
      after.value = before.value;
    }
  }
  const known = new Set([...old.querySelectorAll("[data-report]")].map((e) => e.dataset.report));
  for (const each of fresh.querySelectorAll("[data-report]")) {
    each.classList.toggle("new", !known.has(each.dataset.report));
  }
  fresh.classList.toggle("current", old.classList.contains("current"));
  markChanged(fresh);
}

export function replace(old, fresh) {
  const focused = old.contains(document.activeElement) && document.activeElement;
  carryOver(old, fresh);
  old.replaceWith(fresh);
  if (!focused) return;
  const successor = field(fresh, focused.name) ?? fresh;
  successor.focus({ preventScroll: true });
  if (successor.name === "note") successor.setSelectionRange(focused.selectionStart, focused.selectionEnd);
}
