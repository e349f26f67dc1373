// Decide, undo and split on the meme's page and in the log, one at a time, and show the result.

import { carryOver, decisionOf, markChanged, notify, notifyUnsaved, refuseIfJustChanged } from "./card.js";
import { confirmed } from "./dialog.js";
import { noteMove } from "./doubling.js";
import { say } from "./news.js";
import { agreed, needsAsking } from "./reach.js";
import { call, load } from "./requests.js";

const shownCard = () => document.querySelector(".card");
let isBusy = false;

function oneAtATime(work) {
  return async (...given) => {
    if (isBusy) return say("Your last action is still being saved.");
    isBusy = true;
    await work(...given).finally(() => (isBusy = false));
  };
}

// Shows the page as it is now, with `words` on its card. `old` is a card whose fields are kept.
export async function showAfresh(words, old) {
  say(words);
  try {
    const fresh = (await load(location.href)).querySelector("main");
    if (old) carryOver(old, fresh.querySelector(".card"));
    document.querySelector("main").replaceWith(fresh);
  } catch (error) {
    say((words = `${words} The page is out of date. ${error.message}`));
  }
  noteMove();
  if (!shownCard()) return;
  markChanged(shownCard());
  notify(shownCard(), words);
}

export const decide = oneAtATime(async (card, action) => {
  if (refuseIfJustChanged([card])) return;
  const decision = decisionOf(card, action);
  try {
    if (needsAsking(card, decision) && !(await agreed([{ card, decision }]))) return;
    notify(card, "Saving…");
    await call("decide", decision);
  } catch (error) {
    if (error.status === 409) return showAfresh(`Not saved. ${error.message}`, card);
    return notifyUnsaved(card, error);
  }
  await showAfresh(action === "remove" ? "Removed." : "Allowed.");
});

export const undo = oneAtATime((decision) =>
  call("undo", { decision }).then(
    () => showAfresh("The decision is undone.", shownCard()),
    (error) => say(`Not undone. ${error.message}`),
  ),
);

export const split = oneAtATime(async (id, image) => {
  const lines = [
    "Every post of this very file leaves the group, and starts a group of its own.",
    "The decisions that were made on this picture go with it, and stop covering the other copies.",
    "Those that were made on other copies stop covering it. A split cannot be undone.",
  ];
  if (!(await confirmed({ question: "Split it off?", lines }))) return;
  await call("split", { id, image }).then(
    () => showAfresh("The picture is split off.", shownCard()),
    (error) => say(`Not split off. ${error.message}`),
  );
});
