// The lists of the crawl view. While a cycle is under way, the CrawlDB does not know of it yet,
// and they show its newest results instead.

import { among, paged } from "./paged.js";
import { lister, remedyButton } from "./server.js";
import { counted, explained, html, list, number, quiet, route, table, urlRow } from "./shared.js";
import { outcome } from "./words.js";

const isOn = (site) => ({ url }) => !site || new URL(url).hostname.replace(/^www\./, "") === site;

// `newest(name)` gives a list's newest rows, or nothing if the CrawlDB has them all.
export function makePanels(site, newest) {
  const panel = (name, title, draw, options = {}) => {
    const stored = lister(name, name === "sites" ? "" : site);
    const load = (place) => {
      const rows = newest(name)?.filter(isOn(site));
      if (!rows) return stored(place);
      const caption = name === "frontier" ? "the next few" : "the newest";
      return { caption, rows: among(rows)({ ...place, offset: 0 }).rows };
    };
    const made = paged({ key: `${name} ${site}`, title, load, draw, ...options });
    made.node.id = name;
    return made;
  };
  const outcomes = (rows) => list(rows.map((row) => urlRow(row.url, outcome(row))));
  return {
    seeds: panel("seeds", "Start URLs that gave no page", drawSeeds, { size: 5, hidesEmpty: true }),
    held: panel("held", "Held hosts", drawHeld, { size: 5, hidesEmpty: true }),
    frontier: panel("frontier", "Frontier", (rows) => list(rows.map(({ url }) => urlRow(url)))),
    visited: panel("visited", "Visited", outcomes),
    failures: panel("failures", "Failures", outcomes),
    files: panel("files", "Files", (rows) => drawFiles(rows, site)),
    sites: panel("sites", "Sites", drawSites, { size: 10, hidesEmpty: true }),
  };
}

const NEXT_STEPS = {
  robots: "Only the site can allow it. Try another start URL.",
  not_found: "Correct the start URL, and start again.",
  refused: "Correct the start URL, or retry when the server is up.",
  dns: "Correct the start URL, or retry when the network is up.",
};

const todo = (...children) => html("div", { class: "todo" }, children);

const drawSeeds = (rows) =>
  rows.map((row) =>
    todo(
      html("p", {}, explained(row.url), row.redirect_to
        ? ["It redirects to an address that is not crawled. Give that one as the start URL: ", explained(row.redirect_to)]
        : ["It gave no page: ", outcome(row), ". ", NEXT_STEPS[row.reason]]),
      remedyButton("Retry", "retry", row.url),
      remedyButton("Remove", "forget", row.url)));

const drawHeld = (rows) => [
  quiet("These keep their last good content. Accept a change that is meant; otherwise just crawl again."),
  ...rows.map(({ host, pages, most, because, example }) =>
    todo(
      html("p", {}, html("b", {}, host), `: ${counted(pages, "page")} held. ${number(most)} ${because}, such as `,
        explained(example)),
      remedyButton("Accept", "accept", example))),
];

function drawFiles(rows, site) {
  const link = (path, parameters, label) =>
    html("a", { href: `api/${path}?${new URLSearchParams(parameters)}`, download: true }, label);
  const row = ({ url, size }) =>
    urlRow(url, `${number(Math.ceil(size / 1024))} KB `, link("file", { url }, "Download"));
  return [list(rows.map(row)), html("p", {}, link("files.zip", { site }, "Download all as one archive"))];
}

const drawSites = (rows) =>
  table(rows.map(({ site, urls, ...counts }) =>
    ({ site: html("a", { href: route("crawl", { site }) }, site), "known URLs": urls, ...counts })));
