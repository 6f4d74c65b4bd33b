import { ask, html, number, quiet, route } from "./shared.js";

const PER_PAGE = 10;

export async function* search(parameters) {
  const q = parameters.get("q");
  if (!q) return yield [quiet("Search the pages that `nutchpy index` or this console has indexed.")];
  const page = Number(parameters.get("page") ?? 1);
  const { total, hits, notes } = await ask("search", { q, page, limit: PER_PAGE });
  const last = Math.ceil(total / PER_PAGE);
  const turn = (to, label) =>
    to >= 1 && to <= last && html("a", { href: route("search", { q, page: to }) }, label);
  const count = total ? `${number(total)} page${total > 1 ? "s" : ""}.` : "No page matches.";
  yield [
    quiet([count, ...notes].join(" ")),
    ...hits.map(drawHit),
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
    html("h2", {}, html("a", { href: url, rel: "noreferrer" }, title || url)),
    html("p", { class: "address" }, url, " · ", html("a", { href: route("explore", { url }) }, "Explore")),
    html("p", {}, marked, part(highlights.at(-1)?.[1] ?? 0)));
}
