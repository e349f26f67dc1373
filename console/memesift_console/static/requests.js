// Talk to the console, and turn every failure into an error with words for the moderator.

const PATIENCE_MS = 30000;

// `status` is the console's answer, or 0 if none came.
export class Failure extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

async function ask(address, options) {
  let response, text;
  try {
    response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS), ...options });
    text = await response.text();
  } catch {
    throw new Failure("The console cannot be reached.", 0);
  }
  if (response.status === 401 || response.redirected) throw new Failure("You are logged out.", 401);
  if (response.ok) return text;
  const isJson = response.headers.get("Content-Type")?.includes("json");
  const detail = isJson && JSON.parse(text).detail;
  throw new Failure(detail || `The console answered ${response.status}.`, response.status);
}

export async function call(address, body) {
  const headers = { "Content-Type": "application/json" };
  const sending = body ? { method: "POST", headers, body: JSON.stringify(body) } : {};
  return JSON.parse((await ask(`/api/${address}`, sending)) || "{}");
}

// Posts a form's fields, and waits as long as a large file takes.
export async function send(address, fields) {
  const headers = { Accept: "application/json" };
  return JSON.parse(await ask(address, { method: "POST", headers, body: fields, signal: null }));
}

export async function load(address) {
  return new DOMParser().parseFromString(await ask(address), "text/html");
}
