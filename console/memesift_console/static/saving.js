// Send the queue's decisions and undos in order, without making the moderator wait for them.

import { markChanged, notifyUnsaved } from "./card.js";
import { current, moveOnFrom, moveTo, savingCards, steadily, tidy } from "./deck.js";
import { confirmed } from "./dialog.js";
import { DOUBLE_MS, noteDecision } from "./doubling.js";
import { noteWrite, refresh } from "./live.js";
import { counted, element, say } from "./news.js";
import { call } from "./requests.js";

const last = () => document.getElementById("last");
let turns = Promise.resolve();
let isUndoing = false;
let wasLastSaved = true;

// One request runs at a time, so that an undo never overtakes its decision.
const inTurn = (work) => (turns = turns.then(work).catch(reportError));

async function send({ card, decision, receipt }, selection, done) {
  try {
    const made = await call("decide", { ...decision, selection });
    noteWrite();
    last().dataset.decision = made.decision;
    card.remove();
    receipt.textContent = `${done}: ${card.ariaLabel}`;
    receipt.classList.add("saved");
    return null;
  } catch (error) {
    if (error.status === 409) card.dataset.refused = "yes";
    steadily(() => {
      receipt.remove();
      card.hidden = false;
      notifyUnsaved(card, error);
    });
    return { card, error };
  }
}

// Folds each `card` of `chosen` into one line, and opens it again if its `decision` is not saved.
export function save(chosen) {
  const { action } = chosen[0].decision;
  const done = action === "remove" ? "Removed" : "Allowed";
  const selection = chosen.length > 1 ? crypto.getRandomValues(new Uint32Array(4)).join("-") : null;
  moveOnFrom(chosen.map(({ card }) => card));
  tidy();
  for (const each of chosen) {
    each.receipt = element("p", `Saving: ${each.card.ariaLabel}`, { className: "receipt" });
    each.card.before(each.receipt);
    each.card.hidden = true;
  }
  moveTo(current());
  const [startedAt, next] = [performance.now(), current()];
  // A wide decision would make the tokens of its group's other cards stale, so it goes last.
  const isWide = ({ decision }) => Number(decision.scope !== "post");
  const saved = inTurn(async () => {
    const failed = [];
    for (const each of chosen.toSorted((a, b) => isWide(a) - isWide(b))) {
      const failure = await send(each, selection, done);
      if (failure) failed.push(failure);
    }
    const count = chosen.length - failed.length;
    wasLastSaved = count > 0;
    const good = count && `${done} ${counted(count, "card")}. Press u to undo.`;
    const bad = failed.length && `${counted(failed.length, "card")} not saved. ${failed[0].error.message}`;
    say([good, bad].filter(Boolean).join(" "));
    // After a slow failure the moderator is reading the next card, and their keys are meant for it.
    const isPrompt = current() === next && performance.now() - startedAt < DOUBLE_MS;
    if (failed.length && (isPrompt || !current())) {
      if (next) markChanged(failed[0].card);
      moveTo(failed[0].card);
    }
    refresh();
  });
  noteDecision(action, saved);
}

export function noteUnsaved() {
  wasLastSaved = false;
}

async function undoLast() {
  const { decision } = last().dataset;
  if (decision && !wasLastSaved) {
    const lines = ["What you did last was not saved, so this would undo the decision before it."];
    if (!(await confirmed({ question: `Undo: ${last().title}?`, lines }))) return;
  }
  try {
    // No decision has the number 0, so the console undoes nothing that this page has not named.
    const undone = await call("undo/last", { decision: Number(decision ?? 0) });
    noteWrite();
    wasLastSaved = true;
    say(`Undone: ${undone.name}.`);
    tidy();
    await refresh(undone.keys);
  } catch (error) {
    say(`Not undone. ${error.message}`);
    refresh();
  }
}

export function undo() {
  if (isUndoing) return;
  isUndoing = true;
  say("Undoing…");
  inTurn(() => undoLast().finally(() => (isUndoing = false)));
}

addEventListener("beforeunload", (event) => savingCards().length && event.preventDefault());
