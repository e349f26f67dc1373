// Open the answer to a form by a GET, so that Back and Reload never send the form again.

const KEPT = 8;

const keptKeys = () => Object.keys(sessionStorage).filter((key) => key.startsWith("answer:")).sort();

export function forgetAnswers(but = 0) {
  for (const key of keptKeys().reverse().slice(but)) sessionStorage.removeItem(key);
}

export function follow(address) {
  const target = new URL(address, location.href);
  const isHere = target.pathname === location.pathname && target.search === location.search;
  location.assign(target);
  // A browser only scrolls to a fragment of the page that is open.
  if (isHere && target.hash) location.reload();
}

// A page that holds an element marked `data-shown-once` is forgotten as soon as it is shown.
export function show(page) {
  // A parser drops the first line break of a textarea, and `outerHTML` does not put it back.
  for (const each of page.querySelectorAll("textarea")) each.prepend("\n");
  const random = crypto.getRandomValues(new Uint32Array(1))[0];
  const name = `${Date.now().toString(36)}-${random.toString(36)}`;
  const kept = JSON.stringify({
    html: page.documentElement.outerHTML,
    user: document.body.dataset.user ?? "",
    isShownOnce: Boolean(page.querySelector("[data-shown-once]")),
  });
  forgetAnswers(KEPT - 1);
  try {
    sessionStorage.setItem(`answer:${name}`, kept);
  } catch {
    forgetAnswers();
    sessionStorage.setItem(`answer:${name}`, kept);
  }
  const address = new URL(location.href);
  address.hash = "";
  address.searchParams.set("_answer", name);
  location.assign(address);
}

export async function download(response) {
  const name = /filename="?([^";]+)/.exec(response.headers.get("Content-Disposition"))?.[1] ?? "";
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
