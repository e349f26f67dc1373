// Keep the queue's page up to date, and its claims alive, while it is open.

import { logInLink, markChanged, notify, replace } from "./card.js";
import { close, current, deck, isClosed, moveTo, openCards, savingCards, steadily } from "./deck.js";
import { load } from "./requests.js";
import { showSelection } from "./selection.js";

const POLL_MS = 5000;

let turns = Promise.resolve();
let isQueued = false;
let writes = 0;

// Records a decision or an undo, after which an answer that is on its way names the wrong one.
export const noteWrite = () => writes++;

function follow(card, { dataset: { change }, firstElementChild: fresh }) {
  const words = `${card.dataset.refused ? "Not saved. " : ""}${change}`;
  if (!fresh) return close(card, words);
  if (change) {
    replace(card, fresh);
    return notify(fresh, `${words} The card shows it as it is now.`);
  }
  card.querySelector(".count").replaceWith(fresh.querySelector(".count"));
  card.dataset.waiting = fresh.dataset.waiting;
}

function add(card, isUndone) {
  const old = document.getElementById(card.id);
  if (old && !isClosed(old)) return;
  if (old) {
    replace(old, card);
    notify(card, `${old.dataset.closedFor} The card waits again, and shows what is left to decide.`);
  } else if (isUndone) deck.prepend(card);
  else deck.append(card);
}

function show(news, held, undone) {
  for (const each of news.querySelectorAll("[data-follows]")) {
    const card = held.find(({ id }) => id === each.dataset.follows);
    if (card.isConnected && !card.hidden && !card.dataset.asking) follow(card, each);
  }
  const cards = [...news.querySelectorAll("#cards > .card")];
  const back = cards.filter((card) => undone.includes(card.dataset.key));
  for (const card of back.toReversed()) add(card, true);
  for (const card of cards) add(card, false);
  for (const id of ["waiting", "figures"]) document.getElementById(id).replaceWith(news.getElementById(id));
  showSelection();
  return back[0];
}

async function fetchNews(undone) {
  const [asked, held, writesBefore] = [new URLSearchParams(location.search), openCards(), writes];
  for (const { id, dataset } of held) asked.append("held", `${id} ${dataset.key} ${dataset.token}`);
  for (const { id } of savingCards()) asked.append("saving", id);
  for (const key of undone) asked.append("undone", key);
  let news, back;
  try {
    news = await load(`/queue/cards?${asked}`);
  } catch (error) {
    const link = error.status === 401 ? logInLink() : "This page is out of date.";
    return document.getElementById("waiting").replaceChildren(`${error.message} `, link);
  }
  // Someone else has logged in, and these cards and notes are not theirs.
  if (news.querySelector(".standing").dataset.user !== document.body.dataset.user) {
    return location.reload();
  }
  if (writes === writesBefore) document.getElementById("last")?.replaceWith(news.getElementById("last"));
  steadily(() => (back = show(news, held, undone)));
  if (back?.isConnected) moveTo(back);
  if (current() || !openCards().length) return;
  moveTo(openCards()[0], false);
  markChanged(current());
}

// Asks for news once the request before has ended. The cards of the `undone` posts come back.
export function refresh(undone = []) {
  if (isQueued && !undone.length) return turns;
  isQueued = true;
  turns = turns.then(() => {
    isQueued = false;
    return fetchNews(undone).catch(reportError);
  });
  return turns;
}

const refreshIfSeen = () => document.hidden || refresh();

setInterval(refreshIfSeen, POLL_MS);
document.addEventListener("visibilitychange", refreshIfSeen);
addEventListener("online", refreshIfSeen);
