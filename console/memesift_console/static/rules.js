// The forms of the section Rules: each is sent once, and a grave one asks first.

import { confirmed } from "./dialog.js";
import { element } from "./news.js";
import { send } from "./requests.js";

const { address } = document.querySelector(".rules").dataset;
const busy = new Set();

// A page that answers a POST takes its own address, so that Back and Reload send no form again.
if (location.pathname !== address || document.querySelector("main > .problem")) {
  history.replaceState(history.state, "", address);
}

// Has the console say what the form would do, and returns whether to go on.
async function isAgreed(form, submitter) {
  const fields = new FormData(form, submitter);
  fields.set("stage", "ask");
  form.querySelector(".problem")?.remove();
  form.ariaBusy = "true";
  try {
    const answer = await send(form.getAttribute("action"), fields);
    return !answer.lines.length || (await confirmed(answer));
  } catch (error) {
    form.append(element("p", error.message, { className: "problem", role: "alert" }));
    return false;
  } finally {
    form.ariaBusy = null;
  }
}

document.querySelector(".rules").addEventListener("submit", async (event) => {
  const { target: form, submitter } = event;
  if (form.method !== "post") return;
  if (busy.has(form)) return event.preventDefault();
  busy.add(form);
  if (!("asks" in form.dataset)) return;
  event.preventDefault();
  if (!(await isAgreed(form, submitter))) return busy.delete(form);
  const added = [["stage", "confirmed"], [submitter?.name, submitter?.value]]
    .filter(([name]) => name)
    .map(([name, value]) => element("input", "", { type: "hidden", name, value }));
  form.append(...added);
  form.submit();
  for (const each of added) each.remove();
});
// A form can be sent again after Back, or after its answer was given up on and it was edited.
addEventListener("pageshow", () => busy.clear());
document.addEventListener("input", (event) => busy.delete(event.target.form));
