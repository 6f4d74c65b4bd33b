import { ask, remedyButton } from "./server.js";
import { counted, html, number, quiet, route } from "./shared.js";
import { plain } from "./words.js";

const [PER_PAGE, LAST_PAGE] = [10, 10_000];

export async function* search(parameters) {
  const q = parameters.get("q");
  if (!q) return yield [quiet('Ask a question, or give words. "A phrase", -word, site:, lang:, after: and before: narrow it.')];
  const page = Math.min(Math.max(Math.trunc(parameters.get("page")) || 1, 1), LAST_PAGE);
  let found;
  try {
    found = await ask("search", { q, page, limit: PER_PAGE });
  } catch (error) {
    if (!error.message.includes("no search index")) throw error;
    return yield [quiet("The pages have not been indexed yet."), remedyButton("Build the index", "index")];
  }
  const { total, complete, did_you_mean: meant, hits, notes } = found;
  const last = Math.min(Math.ceil(total / PER_PAGE), LAST_PAGE);
  if (total && page > last) return location.replace(route("search", { q, page: last }));
  const turn = (to, label) =>
    to >= 1 && to <= last && html("a", { href: route("search", { q, page: to }) }, label);
  const withAll = complete && complete < total ? `, ${number(complete)} with all the words` : "";
  const suggest = (note) => [note.slice(0, -meant.length), html("a", { href: route("search", { q: meant }) }, meant)];
  yield [
    quiet(total ? `${counted(total, "page")}${withAll}.` : "No page matches."),
    ...notes.map((note) => quiet(meant && note.endsWith(`: ${meant}`) ? suggest(note) : plain(note))),
    ...hits.flatMap((hit, index) => [
      complete && (page - 1) * PER_PAGE + index === complete && quiet("These have only some of the words:"),
      drawHit(hit),
    ]),
    last > 1 && html("div", { class: "pages" },
      turn(page - 1, "Previous"), `Page ${page} of ${number(last)}`, turn(page + 1, "Next")),
  ];
}

function drawHit({ url, title, snippet, highlights }) {
  const characters = [...snippet]; // the offsets count whole characters
  const part = (start, end) => characters.slice(start, end).join("");
  const marked = highlights.map(([start, end], index) => [
    part(highlights[index - 1]?.[1] ?? 0, start),
    html("mark", {}, part(start, end)),
  ]);
  return html("article", { class: "hit" },
    html("h2", { dir: direction(title) }, html("a", { href: url, rel: "noreferrer" }, title || url)),
    html("p", { class: "address" }, url, " · ", html("a", { href: route("explore", { url }) }, "Explore")),
    html("p", { dir: direction(snippet) }, marked, part(highlights.at(-1)?.[1] ?? 0)));
}

// By most of its letters, and not by the first, since a passage may be cut at a Latin name.
function direction(text) {
  const count = (letters) => text.match(letters)?.length ?? 0;
  return 2 * count(/[\p{sc=Arabic}\p{sc=Hebrew}]/gu) > count(/\p{L}/gu) ? "rtl" : "auto";
}
