import { ask, card, explained, html, moment, number, quiet, table, urlRow } from "./shared.js";

export async function* explore(parameters) {
  const url = parameters.get("url");
  if (!url) return yield [quiet("See how an address was found, what became of it, and why.")];
  const why = await ask("why", { url });
  yield draw(why, null);
  if (why.known) yield draw(why, await ask("page", { url: why.url }));
}

function draw(why, page) {
  const facts = Object.entries({
    Address: why.url,
    Title: page?.title,
    Status: [why.status, why.reason].filter(Boolean).join(", "),
    Scope: why.scope?.replaceAll("_", " "),
    Rule: why.rule,
    "robots.txt": why.robots,
    Depth: why.depth?.toString(),
    "Next due": why.due ? "now" : why.next_fetch && moment(why.next_fetch),
    "Host postponed": why.postponed,
  }).filter(([, value]) => value);
  const attempts = why.attempts.map(({ at, status, http_status, reason, requests }) =>
    ({ when: moment(at), status, answer: http_status, reason, requests }));
  const tone = why.exported ? "good" : ["failed", "gone"].includes(why.status) ? "bad" : "warn";
  return [
    html("div", { class: "stack" },
      html("section", { class: `card verdict ${tone}` },
        html("h2", {}, why.verdict),
        html("dl", {}, facts.map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)])),
        why.notes.map(quiet))),
    html("div", { class: "columns" },
      card("The way from a seed", why.chain.length
        ? html("ol", {}, why.chain.map((step) => html("li", {}, explained(step))))
        : quiet("There is none.")),
      card("Attempts", attempts.length ? table(attempts) : quiet("It was never requested.")),
      links("Links to it", why.inlinks, why.inlink_count),
      links("Its links", page?.outlinks ?? [], page?.outlink_count ?? 0)),
    page?.text && html("div", { class: "stack" },
      card("Text", html("p", { class: "text", tabindex: 0 }, page.text))),
  ];
}

function links(title, rows, count) {
  const remark = (link) => (link.anchor || link.tag) + (link.nofollow ? " (nofollow)" : "");
  return card([`${title} `, html("small", {}, number(count))],
    html("ul", { class: "urls" }, rows.map((link) => urlRow(link.url, remark(link)))));
}
