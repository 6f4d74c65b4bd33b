import { among, loaded } from "./paged.js";
import { awaited } from "./server.js";
import { explained, html, number, quiet, table } from "./shared.js";
import { meaning, plain, word } from "./words.js";

const OPEN_LIST = 5;

export async function* audit() {
  yield [quiet("Working through the crawl…")];
  const { findings, notes: [coverage, ...notes] } = await awaited("audit");
  const all = Object.entries(findings);
  const passed = all.filter(([, { count }]) => !count).map(([, { title }]) => title.toLowerCase());
  yield [
    html("p", { id: "coverage" }, coverage),
    ...notes.map((note) => quiet(note)),
    html("div", { class: "stack" }, await Promise.all(all.filter(([, { count }]) => count).map(drawFinding))),
    passed.length && quiet(`None found: ${passed.join("; ")}.`),
  ];
}

function drawFinding([name, { title, advice, count, rows }]) {
  const cut = rows.length < count && ` These are the first ${number(rows.length)} of ${number(count)}.`;
  const draw = (some) => [quiet(plain(advice), cut), table(some.map(readable))];
  return loaded({ key: `audit ${name}`, title, load: among(rows), draw, size: 20 });
}

function readable({ http_status, ...row }) {
  const cell = (name, value) => {
    if (name === "reason") return meaning(value);
    if (name === "problem") return word(value);
    if (name === "setting") return value && html("code", {}, value);
    if (!Array.isArray(value) || value.length <= OPEN_LIST) return value;
    const summary = value.length < row.pages ? `${number(value.length)} of ${number(row.pages)}` : `All ${number(value.length)}`;
    return html("details", {}, html("summary", {}, summary), value.map(explained));
  };
  return Object.fromEntries(Object.entries(row).map(([name, value]) => [name, cell(name, value)]));
}
