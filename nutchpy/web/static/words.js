// The crawl's stored words, and messages meant for a shell, in the console's terms.

import { html } from "./shared.js";

const REASONS = {};
export const wordsLoaded = fetch("api/reasons")
  .then(async (response) => Object.assign(REASONS, await response.json()))
  .catch(() => {}); // the next request will say what is wrong
const WORDS = {
  unfetched: "not fetched yet",
  notmodified: "unchanged",
  redir_temp: "redirects for now",
  redir_perm: "moved for good",
  robots_denied: "forbidden by robots.txt",
  in_scope: "in scope",
};
const COMMANDS = [
  [/`nutchpy crawl --render`/g, "the crawl again with Render switched on"],
  [/ ?Build it with: nutchpy index.*/g, ""],
  [/^there is no crawl in .*/gs, "there is no crawl here yet. Start one on the Crawl tab."],
  [/see --collect/g, "name its type under File types"],
  [/ answers 429 or 5xx/g, " gives an error"],
  [/export --format files saves it/g, "it can be downloaded under Files"],
  [/robots.txt answered \d+/g, "the site gives no robots.txt"],
  [/ answers 200/g, " reports success"],
];

export const word = (stored) => WORDS[stored] ?? stored?.replaceAll("_", " ");
export const meaning = (reason) => plain(REASONS[reason] ?? word(reason));
export const outcome = ({ status, reason }) => (reason ? meaning(reason) : word(status));

// Nodes for a message. Of several lines, only the first and its indented causes are not for a shell.
export function plain(message) {
  const [first, ...rest] = message.split("\n");
  let text = [first, ...rest.filter((line) => line.startsWith("  ")).map((line) => line.trim())].join(" ");
  text = text.replace(/ \((\w+)\)/g, (whole, name) => (Object.hasOwn(REASONS, name) ? "" : whole));
  for (const [pattern, words] of COMMANDS) text = text.replace(pattern, words);
  return text.split("`").map((part, index) => (index % 2 ? html("code", {}, part) : part));
}
