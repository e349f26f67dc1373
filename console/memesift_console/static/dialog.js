// Ask before something is done.

import { isStrayClick, noteMove } from "./doubling.js";
import { element } from "./news.js";

const dialog = document.getElementById("confirm");
const agree = document.getElementById("agree");
let open = null;

function fill({ question, lines, isRefusal = false }) {
  document.getElementById("question").textContent = question;
  document.getElementById("consequences").replaceChildren(...lines.map((e) => element("p", e)));
  agree.hidden = isRefusal;
  (isRefusal ? document.getElementById("cancel") : agree).focus();
}

// The answer is given at once, because the `close` event comes after keys that were typed ahead.
function close(settle) {
  const closing = open;
  open = null;
  dialog.close();
  settle(closing);
}

function answer(isAgreed) {
  if (isAgreed) noteMove();
  close(({ resolve }) => resolve(isAgreed));
}

// Shows `content`, and then what the promise `later` gives. A confirmation that is typed ahead
// counts only if the later content `isExpected`.
export function confirmed(content, later) {
  dialog.showModal();
  noteMove();
  fill(content);
  return new Promise((resolve, reject) => {
    const asking = (open = { resolve, reject, isWaiting: Boolean(later), isAgreed: false });
    later?.then(
      (final) => {
        if (open !== asking) return;
        asking.isWaiting = false;
        if (asking.isAgreed && final.isExpected) answer(true);
        else fill(final);
      },
      (error) => open === asking && close(() => reject(error)),
    );
  });
}

dialog.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button) return;
  event.preventDefault();
  if (isStrayClick(event)) return;
  if (button !== agree) answer(false);
  else if (open.isWaiting) open.isAgreed = true;
  else answer(true);
});
dialog.addEventListener("keydown", (event) => event.repeat && event.preventDefault());
dialog.addEventListener("cancel", () => answer(false));
