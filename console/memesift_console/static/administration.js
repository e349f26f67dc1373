// Copy a secret that is shown once, and follow a retrain until it ends.

import { say } from "./news.js";
import { load } from "./requests.js";

const POLL_MS = 2000;

const secret = document.getElementById("secret");
const progress = document.getElementById("progress");

async function copy() {
  secret.select();
  try {
    await navigator.clipboard.writeText(secret.value);
    say("Copied.");
  } catch {
    // Browsers offer the clipboard only over HTTPS and on loopback.
    say("It is selected. Copy it from there.");
  }
}

async function followRetrain() {
  const fresh = (await load("/models/progress").catch(() => null))?.getElementById("progress");
  if (fresh && !fresh.hasAttribute("data-active")) return location.reload();
  if (fresh && fresh.textContent !== progress.textContent) progress.replaceChildren(...fresh.childNodes);
  setTimeout(followRetrain, POLL_MS);
}

document.getElementById("copy")?.addEventListener("click", copy);
secret?.select();
if (progress?.hasAttribute("data-active")) setTimeout(followRetrain, POLL_MS);
