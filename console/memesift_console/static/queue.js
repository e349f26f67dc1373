// The queue's keys and buttons. The next cards are on the page already, so deciding never waits.

import { decisionOf, field, notifyUnsaved, refuseIfJustChanged } from "./card.js";
import { close, current, deck, dismiss, isClosed, moveTo, openCards, steadily, step } from "./deck.js";
import { isRepeat, sayIgnored } from "./doubling.js";
import { refresh } from "./live.js";
import { say } from "./news.js";
import { hooks, keys } from "./page.js";
import { agreed, needsAsking } from "./reach.js";
import { noteUnsaved, save, undo } from "./saving.js";
import { bar, keepOnCard, resetBar, selectAll, selected, selectedDecisionOf, showSelection } from "./selection.js";

// While the dialog is open its cards are left as they are, so that their tokens stay the ones seen.
async function ask(chosen) {
  for (const { card } of chosen) card.dataset.asking = "yes";
  try {
    return await agreed(chosen);
  } catch (error) {
    steadily(() => chosen.forEach(({ card }) => notifyUnsaved(card, error)));
    say(`Not saved. ${error.message}`);
    noteUnsaved();
    return false;
  } finally {
    for (const { card } of chosen) delete card.dataset.asking;
  }
}

async function decideSelection(action) {
  const cards = selected();
  if (refuseIfJustChanged(cards)) return;
  const chosen = cards.map((card) => ({ card, decision: selectedDecisionOf(card, action) }));
  if (!(await ask(chosen))) return;
  for (const { card, decision } of chosen) keepOnCard(card, decision);
  resetBar();
  save(chosen);
}

async function decideCard(card, action) {
  if (isClosed(card)) return say(`Nothing was decided. ${card.dataset.closedFor} Press d to dismiss it.`);
  const chosen = [{ card, decision: decisionOf(card, action) }];
  const isAsked = needsAsking(card, chosen[0].decision);
  if (!isAsked && isRepeat(action)) return sayIgnored();
  if (refuseIfJustChanged([card])) return;
  if (!isAsked || (await ask(chosen))) save(chosen);
}

hooks.controls = () => (selected().length ? bar : current());
hooks.decide = (card, action) => (card ? decideCard(card, action) : decideSelection(action)).then(showSelection);
hooks.passed = (card, words) => {
  close(card, words);
  dismiss(card);
  say(words);
  refresh();
};

Object.assign(keys, {
  j: () => step(1),
  k: () => step(-1),
  o: () => current()?.querySelector("a.id").click(),
  d: () => dismiss(current()),
  x: () => field(current(), "chosen")?.click(),
  u: () => document.getElementById("undo")?.click(),
  "*": () => selectAll(selected().length < openCards().length),
});
document.getElementById("undo")?.addEventListener("click", undo);
deck.addEventListener("focusin", ({ target }) => moveTo(target.closest(".card"), false));
moveTo(openCards()[0], false);
