// Send every POST form without leaving its page, so that no failure loses what was typed.
//
// A form or its button with `data-question` asks first, and adds its `data-consequence`.

import { download, follow, forgetAnswers, show } from "./answers.js";
import { canBeCarried, carry } from "./drafts.js";
import { element } from "./news.js";

const HEADERS = { "Memesift-Form": "1", Accept: "application/json" };

// A field named `action` or `method` hides the form's property of that name.
const setting = (form, button, name) => button?.getAttribute(`form${name}`) ?? form.getAttribute(name);

function complain(form, ...words) {
  const problem = element("p", "", { className: "problem", id: "form-problem", role: "alert" });
  problem.append(...words);
  if (form.closest("main")) (form.closest(".scrolls") ?? form).before(problem);
  else document.querySelector("main").prepend(problem);
  problem.scrollIntoView({ block: "nearest" });
}

function complainOfLogin(form) {
  const link = element("a", "Log in in a new tab", { href: "/login", target: "_blank" });
  complain(form, "Not sent. You are logged out. ", link, ", and then send this form again.");
}

async function isAgreed(form, button) {
  const { question, consequence } = { ...form.dataset, ...button?.dataset };
  if (!question) return true;
  const { confirmed } = await import("./dialog.js");
  return confirmed({ question, lines: consequence ? [consequence] : [] });
}

function post(form, button, address, added) {
  const fields = new FormData(form, button);
  for (const [name, value] of Object.entries(added)) fields.set(name, value);
  const body = setting(form, button, "enctype") === "multipart/form-data" ? fields : new URLSearchParams(fields);
  return fetch(address, { method: "POST", headers: HEADERS, body });
}

// Acts on the console's answer, and tells whether another page is being opened.
async function receive(form, response) {
  const type = response.headers.get("Content-Type") ?? "";
  const unexplained = `The console answered ${response.status}. Try again in a moment.`;
  if (response.headers.has("Location")) {
    follow(response.headers.get("Location"));
    return true;
  }
  if (type.includes("html") && !response.headers.has("Content-Disposition")) {
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const isOurs = Boolean(page.querySelector('script[src="/static/forms.js"]'));
    if (response.ok || (isOurs && canBeCarried(form) && page.querySelector("main form"))) {
      if (!response.ok) carry(form, page);
      show(page);
      return true;
    }
    complain(form, page.querySelector(".problem")?.textContent ?? unexplained);
  } else if (response.ok) await download(response);
  else if (response.status === 401) complainOfLogin(form);
  else complain(form, (type.includes("json") && (await response.json()).detail) || unexplained);
  return false;
}

async function send(form, button, added) {
  const address = setting(form, button, "action") || location.pathname;
  if (!(await isAgreed(form, button))) return false;
  document.getElementById("form-problem")?.remove();
  if (address === "/logout") forgetAnswers();
  try {
    const response = await post(form, button, address, added);
    if (address !== "/logout" || response.status !== 401) return await receive(form, response);
    follow("/login");
    return true;
  } catch {
    complain(form, "No answer came from the console. Check the connection, and try again.");
    return false;
  }
}

// A script calls this in place of `form.submit()`, which would leave the page. `added` holds further fields.
export async function submit(form, button, added = {}) {
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  if (!(await send(form, button, added))) form.ariaBusy = null;
}

// On the window, this runs after any listener of a page's own, which may take the form over.
window.addEventListener("submit", (event) => {
  const { target: form, submitter: button } = event;
  if (event.defaultPrevented || setting(form, button, "method")?.toLowerCase() !== "post") return;
  event.preventDefault();
  submit(form, button);
});
window.addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return;
  for (const form of document.forms) form.ariaBusy = null;
  for (const secret of document.querySelectorAll("[data-shown-once]")) secret.remove();
});
