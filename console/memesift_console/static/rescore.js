// Follow the rescore that is running, and show its outcome when it ends.

import { say } from "./news.js";
import { load } from "./requests.js";

const POLL_MS = 2000;

async function follow() {
  try {
    const now = (await load("/rescore")).getElementById("progress");
    if (!now) return location.replace("/rescore");
    document.getElementById("progress").replaceWith(now);
  } catch (error) {
    say(error.message);
  }
  setTimeout(follow, POLL_MS);
}

if (document.getElementById("progress")) setTimeout(follow, POLL_MS);
