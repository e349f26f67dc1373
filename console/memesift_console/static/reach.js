// Show what decisions would change, and ask whether to go on.

import { field } from "./card.js";
import { confirmed } from "./dialog.js";
import { counted } from "./news.js";
import { call } from "./requests.js";

const MOST_NAMED = 8;
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

// Cards of one group cover the same posts, which must be counted once.
function changesByChannel(asked) {
  const parts = new Map();
  for (const { card, decision, reach } of asked) {
    for (const { channel, posts } of reach.channels) {
      const key = JSON.stringify([card.dataset.group, channel]);
      const part = parts.get(key) ?? { channel, wide: 0, alone: 0 };
      if (decision.scope === "post") part.alone += posts;
      else part.wide = Math.max(part.wide, posts);
      parts.set(key, part);
    }
  }
  // A group's removal covers the posts that have cards of their own, and its allow does not.
  const combine = asked[0].decision.action === "remove" ? Math.max : (a, b) => a + b;
  const totals = new Map();
  for (const { channel, wide, alone } of parts.values()) {
    totals.set(channel, (totals.get(channel) ?? 0) + combine(wide, alone));
  }
  return [...totals].sort((a, b) => b[1] - a[1]);
}

function channelsLine(changes) {
  const named = changes.slice(0, MOST_NAMED);
  const parts = named.map(([name, posts]) => `${name ?? "no channel"} (${posts.toLocaleString("en")})`);
  if (changes.length > named.length) parts.push(`and ${changes.length - named.length} more`);
  return changes.some(([name]) => name !== null) && `Channels: ${parts.join(", ")}.`;
}

function overturnLine({ moderator, action, scope, channel, category, decided_at }) {
  const where = { post: "this post", channel: `it in ${channel}`, everywhere: "it everywhere" };
  const why = category ? ` for ${category}` : "";
  const when = `${new Date(decided_at).toISOString().slice(0, 16).replace("T", " ")} UTC`;
  return `It overturns ${moderator}'s decision to ${action} ${where[scope]}${why}, of ${when}.`;
}

function futureLine(decisions) {
  const scopes = new Set(decisions.map((each) => each.scope));
  const places = [scopes.has("everywhere") && "everywhere", scopes.has("channel") && "in this channel"];
  const where = places.filter(Boolean).join(" or ");
  return where && `It also covers future copies, ${where}.`;
}

function describe(asked, verb) {
  const decisions = asked.map((each) => each.decision);
  const isAdmin = document.body.dataset.role === "admin";
  const held = asked.filter(({ reach }) => reach.holding_banks.length);
  const refused = held.filter(({ decision }) => !isAdmin || decision.scope !== "post");
  const bankLines = held.map((each) => {
    const bank = `The bank ${each.reach.holding_banks.join(", ")} holds this picture`;
    if (!refused.includes(each)) return `${bank}. You would override it, for this post alone.`;
    return isAdmin
      ? `${bank}, so it can be allowed only with the scope “this post”.`
      : `${bank}, so only an admin can allow it.`;
  });
  const possible = asked.filter((each) => !refused.includes(each));
  if (!possible.length) return { question: "This cannot be allowed", lines: bankLines, isRefusal: true };

  const changes = changesByChannel(possible);
  const posts = sum(changes.map(([, count]) => count));
  const overturns = possible.flatMap(({ reach }) => reach.overturns.map(overturnLine));
  const categories = [...new Set(decisions.map((each) => each.category))].filter(Boolean);
  const why = categories.length ? ` for ${categories.join(", ")}` : "";
  const named = decisions.filter((each) => each.image !== null && each.scope !== "post");
  const pictureLine = asked.length === 1 && named.length && `It covers the copies of picture ${named[0].image + 1}.`;
  const lines = [pictureLine, channelsLine(changes), ...overturns, ...bankLines, futureLine(decisions)];
  const onCards = sum(asked.map(({ card }) => Number(card.dataset.waiting)));
  return {
    question: posts ? `${verb} ${counted(posts)}${why}?` : `${verb} it${why}? No stored post changes.`,
    lines: [...new Set(lines.filter(Boolean)), "You can undo it."],
    isExpected: !overturns.length && !held.length && posts <= onCards,
  };
}

// Tells whether a decision on one card goes further than the card itself shows.
export function needsAsking(card, { scope, action }) {
  return scope !== "post" || (action === "allow" && Boolean(card.dataset.banked));
}

// `chosen` lists each `card` with its `decision`.
export function agreed(chosen) {
  const lacksPicture = ({ card, decision }) => decision.scope !== "post" && decision.image === null && field(card, "image");
  if (chosen.some(lacksPicture)) {
    const lines = ["This post has several pictures. Choose the one whose copies the decision covers."];
    return confirmed({ question: "Which picture?", lines, isRefusal: true });
  }
  const verb = chosen[0].decision.action === "remove" ? "Remove" : "Allow";
  const reaches = chosen.map(async (each) => {
    const { id, scope, action, image } = each.decision;
    const asked = new URLSearchParams({ id, scope, action, ...(image !== null && { image }) });
    const reach = await call(`reach?${asked}`).catch((error) => {
      // A deleted post changes nothing. Its card is refused later, and the others go on.
      if (error.status === 400) return { channels: [], overturns: [], holding_banks: [] };
      throw error;
    });
    return { ...each, reach };
  });
  const counting = { question: `${verb}…`, lines: ["Counting the posts that would change."] };
  return confirmed(counting, Promise.all(reaches).then((asked) => describe(asked, verb)));
}
