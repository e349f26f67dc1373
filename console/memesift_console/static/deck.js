// The queue's list of cards: which one is current, and which are closed or being saved.

import { field, notify } from "./card.js";
import { noteMove, noteShift } from "./doubling.js";
import { element } from "./news.js";

const NOTICE_MS = 10000;
const closedAt = new WeakMap();

export const deck = document.getElementById("cards");
export const current = () => deck.querySelector(".current");
export const visibleCards = () => [...deck.querySelectorAll(".card:not([hidden])")];
export const savingCards = () => [...deck.querySelectorAll(".card[hidden]")];
export const isClosed = (card) => card.classList.contains("closed");
export const openCards = () => visibleCards().filter((card) => !isClosed(card));

export function moveTo(card, focus = true) {
  if (!card) return;
  current()?.classList.remove("current");
  card.classList.add("current");
  if (focus) card.focus({ preventScroll: true });
  if (focus) card.scrollIntoView({ block: "nearest" });
}

export function step(by) {
  const cards = visibleCards();
  moveTo(cards[current() ? cards.indexOf(current()) + by : 0]);
}

// Makes the next open card current, if the current one is among those that are `leaving`.
export function moveOnFrom(leaving) {
  const from = current();
  if (!leaving.includes(from)) return;
  const others = openCards().filter((card) => !leaving.includes(card));
  const follows = (card) => from.compareDocumentPosition(card) & Node.DOCUMENT_POSITION_FOLLOWING;
  from.classList.remove("current");
  moveTo(others.find(follows) ?? others[0], false);
}

// Changes the deck, and scrolls so that the current card stays where it is in the window.
export function steadily(change) {
  const top = (id) => document.getElementById(id)?.getBoundingClientRect().top;
  const before = visibleCards().map((card) => [card.id, top(card.id)]);
  const anchor = before.find(([id]) => id === current()?.id);
  change();
  if (anchor && top(anchor[0]) !== undefined) scrollBy(0, top(anchor[0]) - anchor[1]);
  for (const [id, was] of before) {
    if (Math.abs(top(id) - was) > 1) noteShift(document.getElementById(id));
  }
}

export function dismiss(card) {
  if (!card || !isClosed(card)) return;
  moveOnFrom([card]);
  card.remove();
  noteMove();
  moveTo(current());
}

// Leaves a card that can no longer be decided in its place, with the words that say why.
export function close(card, words) {
  card.classList.add("closed");
  card.dataset.closedFor = words;
  closedAt.set(card, performance.now());
  for (const each of card.querySelectorAll(".controls")) each.ariaDisabled = "true";
  Object.assign(field(card, "chosen") ?? {}, { checked: false, disabled: true });
  notify(card, words, element("button", "Dismiss", { type: "button", onclick: () => dismiss(card) }));
}

// Takes away the lines of saved decisions, and the closed cards that there has been time to read.
export function tidy() {
  for (const each of deck.querySelectorAll(".receipt.saved")) each.remove();
  for (const card of visibleCards()) {
    if (card !== current() && performance.now() - closedAt.get(card) > NOTICE_MS) card.remove();
  }
}
