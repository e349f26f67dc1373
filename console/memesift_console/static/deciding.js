// Talk to the API: decide, undo and split, and say what happened.

let fading;

export function say(words) {
  const news = document.getElementById("news");
  news.textContent = words;
  clearTimeout(fading);
  fading = setTimeout(() => (news.textContent = ""), 12000);
}

export async function call(address, body) {
  const headers = { "Content-Type": "application/json" };
  const sending = body ? { method: "POST", headers, body: JSON.stringify(body) } : {};
  const response = await fetch(`/api/${address}`, sending);
  if (response.status === 401) location.assign("/login");
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(answer.detail ?? `The console answered ${response.status}.`);
  return answer;
}

export function confirmed(question, consequence) {
  const dialog = document.getElementById("confirm");
  document.getElementById("question").textContent = question;
  document.getElementById("consequence").textContent = consequence;
  dialog.returnValue = "no";
  dialog.showModal();
  return new Promise((done) => {
    dialog.addEventListener("close", () => done(dialog.returnValue === "yes"), { once: true });
  });
}

export const counted = (count) => `${count.toLocaleString("en")} post${count === 1 ? "" : "s"}`;

export function decisionOf(card, action) {
  const controls = card.querySelector(".controls");
  const value = (name) => controls.querySelector(`[name="${name}"]`).value;
  const corrected = [...controls.querySelectorAll("[data-label]")].filter((each) => each.value);
  return {
    id: JSON.parse(controls.dataset.id),
    edition: Number(controls.dataset.edition),
    action,
    scope: value("scope"),
    category: action === "remove" ? value("category") : null,
    note: value("note"),
    labels: Object.fromEntries(corrected.map((each) => [each.dataset.label, each.value])),
  };
}

// A decision wider than one post shows its count, and asks first.
export async function agreed(decisions) {
  const wide = decisions.filter((each) => each.scope !== "post");
  if (!wide.length && decisions.length === 1) return true;
  const reaches = decisions.map(({ id, scope }) => call(`reach?${new URLSearchParams({ id, scope })}`));
  const posts = (await Promise.all(reaches)).reduce((sum, each) => sum + each.posts, 0);
  const verb = decisions[0].action === "remove" ? "Remove" : "Allow";
  const categories = [...new Set(decisions.map((each) => each.category))].filter(Boolean);
  const why = categories.length ? ` for ${categories.join(", ")}` : "";
  const where = wide.some((each) => each.scope === "everywhere") ? "everywhere" : "in this channel";
  const future = wide.length ? `It also covers future copies, ${where}. ` : "";
  return confirmed(`${verb} ${counted(posts)}${why}?`, `${future}You can undo it.`);
}

export const reporting = (work) => (...given) =>
  Promise.resolve(work(...given)).catch((error) => say(error.message));
