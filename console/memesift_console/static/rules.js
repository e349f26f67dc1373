// Before a form with `data-asks` is sent, have the console say what it would do, and ask.

import { confirmed } from "./dialog.js";
import { submit } from "./forms.js";
import { element } from "./news.js";
import { send } from "./requests.js";

async function isAgreed(form, button) {
  const fields = new FormData(form, button);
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

document.addEventListener("submit", async (event) => {
  const { target: form, submitter: button } = event;
  if (!("asks" in form.dataset)) return;
  event.preventDefault();
  if (!form.ariaBusy && (await isAgreed(form, button))) submit(form, button, { stage: "confirmed" });
});
