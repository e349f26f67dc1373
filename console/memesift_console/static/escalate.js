// Pass a card to the admins with its note, or hand it back.

import { field, notify, notifyUnsaved } from "./card.js";
import { call } from "./requests.js";

// Calls `done` with the words that say what has happened.
export async function pass(card, isBack, done) {
  const note = field(card, "note");
  if (!isBack && !note.value.trim()) {
    notify(card, "Write a note that says what an admin should look at, and then escalate.");
    return note.focus();
  }
  try {
    await call("escalate", { id: JSON.parse(card.dataset.id), note: note.value, hand_back: isBack });
  } catch (error) {
    return notifyUnsaved(card, error);
  }
  done(card, isBack ? "The card is back with the moderators." : "Escalated to the admins.");
}
