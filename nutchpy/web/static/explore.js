import { loaded } from "./paged.js";
import { ask, lister, remedyButton } from "./server.js";
import { card, explained, html, list, moment, quiet, table, urlRow } from "./shared.js";
import { outcome, plain, word } from "./words.js";

const BUTTONS = { retry: "Retry", fetch: "Fetch it now", index: "Update the index", accept: "Accept" };


export async function* explore(parameters) {
  const url = parameters.get("url");
  if (!url) return yield [quiet("See how an address was found, what became of it, and why.")];
  const why = await ask("why", { url });
  const [page, ...links] = await Promise.all([
    why.known && ask("page", { url: why.url }),
    drawLinks("inlinks", "Links to it", why.url),
    drawLinks("outlinks", "Its links", why.url),
  ]);
  const attempts = why.attempts.map((attempt) =>
    ({ when: moment(attempt.at), result: outcome(attempt), requests: attempt.requests }));
  yield [
    html("div", { class: "stack" }, drawVerdict(why, page)),
    html("div", { class: "columns" },
      card("The way from a seed", why.chain.length
        ? html("ol", {}, why.chain.map((step) => html("li", {}, explained(step))))
        : quiet("There is none.")),
      card("Attempts", attempts.length ? table(attempts) : quiet("It was never requested.")),
      links,
      page?.text && [
        drawText("Text", page.text, page.is_cut),
        drawText("Markdown", page.markdown ?? "Only an exported page has Markdown.", page.is_cut),
      ]),
  ];
}

function drawVerdict(why, page) {
  const facts = Object.entries({
    Address: why.url,
    Title: page?.title,
    Status: word(why.status),
    "In its place": why.see && explained(why.see),
    "Did you mean": why.similar.length && why.similar.map(explained),
    Scope: word(why.scope),
    Rule: why.rule,
    "robots.txt": why.robots && plain(why.robots),
    Depth: why.depth?.toString(),
    "Next due": why.due ? "now" : why.next_fetch && moment(why.next_fetch),
    "Host postponed": why.postponed && plain(why.postponed),
  }).filter(([, value]) => value);
  const tone = !why.next_step ? "good" : ["failed", "gone"].includes(why.status) ? "bad" : "warn";
  return html("section", { class: `card verdict ${tone}` },
    html("h2", {}, plain(why.verdict)),
    why.next_step && drawNextStep(why),
    html("dl", {}, facts.map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)])),
    why.notes.length && quiet("The newest links are missing until the crawl has finished."));
}

// The sentence with the command gives way to a button.
function drawNextStep({ next_step, remedy, url }) {
  const advice = remedy ? next_step.replace(/To [^`]*`nutchpy .*/s, "") : next_step;
  const job = remedy === "crawl" ? "fetch" : remedy;
  return html("p", { class: "todo" },
    advice && html("span", {}, advice),
    job === "render" && html("a", { href: "#crawl" }, "Switch on Render, and start the crawl again"),
    job === "save" && html("a", { href: `api/file?${new URLSearchParams({ url })}`, download: true }, "Download"),
    BUTTONS[job] && remedyButton(BUTTONS[job], job, url));
}

function drawLinks(name, title, url) {
  const row = (link) => urlRow(link.url, link.anchor || link.tag, link.nofollow && " (nofollow)");
  return loaded({ key: `${name} ${url}`, title, load: lister(name, url), draw: (rows) => list(rows.map(row)) });
}

const drawText = (title, text, isCut) =>
  card([`${title} `, isCut && html("small", {}, "only its start")],
    html("p", { class: `text ${title.toLowerCase()}-form`, tabindex: 0 }, text));
