// Tell the second half of a doubled click, tap or key from a new decision.

import { say } from "./news.js";

export const DOUBLE_MS = 500;
// Someone who is kept waiting presses again later than a finger bounces.
const IMPATIENCE_MS = 1500;
const NEAR_PX = 40;

const shiftedAt = new WeakMap();
let movedAt = -Infinity;
let lastClick = null;
let isSameSpot = false;
let last = null;

// Records that the moderator's own action has put other buttons where they clicked.
export const noteMove = () => (movedAt = performance.now());

// Records that a card has moved unprompted, so that a click on it may have been meant for another.
export const noteShift = (card) => shiftedAt.set(card, performance.now());

// A click that a key causes has a `detail` of 0.
export function isStrayClick({ detail, target }) {
  const shifted = shiftedAt.get(target.closest(".card")) ?? -Infinity;
  const since = Math.max(shifted, isSameSpot ? movedAt : -Infinity);
  return detail > 1 || (detail === 1 && performance.now() - since < DOUBLE_MS);
}

// Records a decision, whose request ends when `saved` does.
export function noteDecision(action, saved) {
  const made = { action, at: performance.now(), isSaving: true };
  saved.finally(() => (made.isSaving = false));
  last = made;
  noteMove();
}

// Any other key shows that the moderator has turned to the next card.
export const noteOtherKey = () => (last = null);

export function isRepeat(action) {
  if (last?.action !== action) return false;
  return performance.now() - last.at < (last.isSaving ? IMPATIENCE_MS : DOUBLE_MS);
}

export const sayIgnored = () => say("A second press was ignored. Press again if you meant it.");

function noteClick({ detail, clientX: x, clientY: y }) {
  if (!detail) return;
  isSameSpot = Boolean(lastClick) && Math.hypot(x - lastClick.x, y - lastClick.y) < NEAR_PX;
  lastClick = { x, y };
  if (!isSameSpot) last = null;
}

document.addEventListener("click", noteClick, { capture: true });
