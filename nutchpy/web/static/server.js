// Asking the API, and running jobs through it.

import { $, button, pause } from "./shared.js";
import { plain } from "./words.js";

const FIELDS = { url: "the address", q: "the query", max_pages: "the page limit", collect: "the file types" };

export function showProblem(message) {
  $("problem").replaceChildren(...plain(message ?? ""));
  $("problem").hidden = !message;
}

// The answer, and whether it is up to date. It is undefined while the server is working it out.
export async function request(path, parameters = {}, body = undefined) {
  const options = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(`api/${path}?${new URLSearchParams(parameters)}`, options).catch(() => null);
  if (response?.status === 401) location.reload(); // which asks for the token
  const answer = await response?.json().catch(() => undefined);
  if (answer === undefined) throw new Error("the console gets no answer from nutchpy. Is it still running?");
  if (response.status === 422) {
    const field = answer.detail[0].loc.at(-1);
    throw new Error(`${FIELDS[field] ?? `the ${field}`} cannot be used. Check it, and try again.`);
  }
  if (!response.ok) throw new Error(answer.detail);
  if (response.status === 202) return [undefined, false];
  return [answer, response.headers.get("X-Up-To-Date") !== "false"];
}

export const ask = async (...parts) => (await request(...parts))[0];

// An answer that takes long. While a crawl keeps changing it, the last one will do.
export async function awaited(path, parameters) {
  for (;;) {
    const [answer, isCurrent] = await request(path, parameters);
    if (isCurrent || (answer && (await ask("activity"))?.running)) return answer;
    await pause(0.05);
  }
}

export const lister = (name, of) => (place) => ask(`lists/${name}`, { of, ...place });

// What a command printed last, from its error on.
export function failureOf({ messages }) {
  const start = messages.findLastIndex((line) => line.startsWith("error: "));
  if (start < 0) return "it ended unexpectedly, perhaps for lack of memory. Start it again.";
  return messages.slice(start).join("\n").slice("error: ".length);
}

// A button that runs a job, and has the view drawn again when it has ended.
export const remedyButton = (label, name, url = "") =>
  button(label, async ({ target }) => {
    Object.assign(target, { disabled: true, textContent: "Working…" });
    showProblem(null);
    try {
      let run = await ask(`remedy/${name}`, {}, { url });
      while (run.running) run = await pause(0.3).then(() => ask("crawl"));
      dispatchEvent(new Event("remedied"));
      if (run.failed) showProblem(failureOf(run));
    } catch (error) {
      showProblem(error.message);
    }
    Object.assign(target, { disabled: false, textContent: label });
  });
