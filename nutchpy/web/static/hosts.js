// The hosts stand in a list, where no two names can cover each other, and links are arcs beside it.

import { paged } from "./paged.js";
import { awaited } from "./server.js";
import { counted, html, number, quiet, route, svg } from "./shared.js";

const [ROW, WIDTH] = [10, 100];
const DRAWN_EDGES = 40;

export async function* hosts(parameters) {
  const host = parameters.get("host") ?? "";
  const { node, reload } = paged({
    key: `hosts ${host}`,
    title: host ? `Hosts linked with ${host}` : "Links between hosts",
    size: 20,
    empty: "No crawled page links to another host.",
    async load(place) {
      const graph = await awaited("graph", { host, ...place });
      return { ...graph, total: graph.host_count, rows: Object.keys(graph.hosts) };
    },
    draw: (names, graph) => draw(names, graph, host),
  });
  const ways = host
    ? [html("a", { href: "#hosts" }, "All hosts"), " · ", html("a", { href: route("crawl", { site: host }) }, "Its URLs")]
    : "Pick a host to see only its links.";
  yield [quiet(ways), node];
  await reload();
}

function draw(names, { hosts: got, outlinks: given, edges }, picked) {
  const rows = names.map((name) =>
    html("li", { class: name === picked && "picked" },
      html("a", { href: route("hosts", { host: name }), title: name }, name),
      html("span", {}, `gets ${number(got[name])}, gives ${number(given[name])}`)));
  const middle = (name) => (names.indexOf(name) + 0.5) * ROW;
  const arcs = edges.slice(0, DRAWN_EDGES).map(([from, to, links]) => {
    const [start, end] = [middle(from), middle(to)];
    const reach = WIDTH * (0.25 + Math.abs(end - start) / (names.length * ROW)) * (start < end ? 1 : 0.85);
    const weight = 1 + 4 * Math.sqrt(links / edges[0][2]);
    return svg("path", {
      class: start < end ? "down" : "up",
      d: `M${WIDTH} ${start} C${WIDTH - reach} ${start} ${WIDTH - reach} ${end} ${WIDTH} ${end}`,
      "stroke-width": weight,
    }, svg("title", {}, `${from} to ${to}: ${counted(links, "link")}`));
  });
  const viewBox = `0 0 ${WIDTH} ${names.length * ROW}`;
  const drawn = edges.length > DRAWN_EDGES ? ` The strongest ${DRAWN_EDGES} of ${number(edges.length)} are drawn.` : "";
  return [
    html("div", { class: "graph" },
      html("div", {}, svg("svg", { viewBox, preserveAspectRatio: "none", role: "img", "aria-label": "The host graph" }, arcs)),
      html("ul", {}, rows)),
    html("p", { class: "legend quiet" },
      html("span", { class: "plain" }, "links down the list"), html("span", { class: "warn" }, "links up it"), drawn),
  ];
}
