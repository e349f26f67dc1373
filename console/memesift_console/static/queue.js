// The queue: the next cards are on the page already, so deciding never waits for the server.

import { agreed, call, counted, decisionOf, reporting, say } from "./deciding.js";
import { hooks, keys } from "./page.js";

const deck = document.getElementById("cards");
const cards = () => [...deck.children];
const current = () => deck.querySelector(".current");
const box = (card) => card?.querySelector('[name="chosen"]');
const history = JSON.parse(sessionStorage.getItem("decisions") ?? "[]");
// Cards whose decision is on its way, or whose wave is still being worked through.
const decided = new Set();
let turns = Promise.resolve();

// One request at a time, so that an undo never overtakes its decision.
const inTurn = (work) => (turns = turns.then(reporting(work)));
const remember = () => sessionStorage.setItem("decisions", JSON.stringify(history.slice(-50)));

function moveTo(card, focus = true) {
  if (!card) return;
  current()?.classList.remove("current");
  card.classList.add("current");
  if (focus) card.focus({ preventScroll: true });
  if (focus) card.scrollIntoView({ block: "nearest" });
}

// The card under the moderator's eyes stays where it is. New ones join below.
async function refill(afresh = false) {
  const asked = new URLSearchParams(location.search);
  if (!afresh) asked.set("held", cards().map((card) => card.id).join(" "));
  const response = await fetch(`/queue/cards?${asked}`);
  if (response.status === 401) location.assign("/login");
  if (!response.ok) throw new Error("The queue could not be loaded.");
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const handed = [...page.querySelectorAll(".card")].filter((card) => !decided.has(card.id));
  if (afresh) deck.replaceChildren();
  deck.append(...handed.filter((card) => !document.getElementById(card.id)));
  document.getElementById("waiting").replaceWith(page.getElementById("waiting"));
  if (!current()) moveTo(deck.firstElementChild, afresh);
}

hooks.decide = async (card, action) => {
  const selected = cards().filter((each) => box(each).checked);
  const chosen = selected.length ? selected : [card];
  const decisions = chosen.map((each) => decisionOf(each, action));
  for (const each of decisions) each.note ||= decisionOf(card, action).note;
  if (!(await agreed(decisions))) return;

  const others = cards().filter((each) => !chosen.includes(each));
  const following = cards().slice(cards().indexOf(card)).find((each) => others.includes(each));
  for (const each of chosen) {
    decided.add(each.id);
    each.remove();
  }
  moveTo(following ?? others[0]);
  inTurn(async () => {
    const made = [];
    try {
      for (const decision of decisions) made.push(await call("decide", decision));
      const posts = counted(made.reduce((sum, each) => sum + each.posts, 0));
      say(`${action === "remove" ? "Removed" : "Allowed"} ${posts}. Press u to undo.`);
    } finally {
      if (made.length) history.push(made.map((each) => each.decision));
      remember();
      chosen.forEach((each, at) => {
        const isWide = made[at] && decisions[at].scope === "everywhere";
        if (isWide) setTimeout(() => decided.delete(each.id), 1000 + made[at].posts);
        else decided.delete(each.id);
      });
      await refill();
    }
  });
};

const undo = () =>
  inTurn(async () => {
    const last = history.pop();
    remember();
    if (!last) return say("There is nothing to undo here. The log has older decisions.");
    for (const decision of last) await call("undo", { decision });
    decided.clear();
    await refill(true);
    say("Undone.");
  });

Object.assign(keys, {
  j: () => moveTo(current()?.nextElementSibling),
  k: () => moveTo(current()?.previousElementSibling),
  o: () => current()?.querySelector("a.id").click(),
  x: () => box(current())?.click(),
  u: () => document.getElementById("undo")?.click(),
  "*": () => {
    const boxes = cards().map(box).filter(Boolean);
    const all = boxes.every((each) => each.checked);
    for (const each of boxes) each.checked = !all;
  },
});
document.getElementById("undo")?.addEventListener("click", undo);
deck.addEventListener("focusin", ({ target }) => moveTo(target.closest(".card"), false));
moveTo(deck.firstElementChild, false);

let ticks = 0;
setInterval(() => {
  if (document.hidden) return;
  if (!deck.children.length) inTurn(refill);
  else if (++ticks % 6 === 0 && document.getElementById("undo")) inTurn(() => call("queue/keep", {}));
}, 5000);
