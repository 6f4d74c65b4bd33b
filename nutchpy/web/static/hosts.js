import { card, html, number, quiet, svg, table } from "./shared.js";

const RADIUS = 250;
const DRAWN_EDGES = 200;

// The hosts stand on a ring, where no two names can cover each other.
export function hosts({ hosts: received, edges, host_count }) {
  const names = Object.keys(received);
  if (!names.length) return [card("Links between hosts", quiet("No crawled page links to another host."))];
  const angle = (name) => (2 * Math.PI * names.indexOf(name)) / names.length - Math.PI;
  const place = (name, radius) => [Math.cos(angle(name)) * radius, Math.sin(angle(name)) * radius];
  const most = Math.max(1, ...Object.values(received));
  const size = (name) => 4 + 11 * Math.sqrt(received[name] / most);
  const heaviest = edges.toSorted((a, b) => b[2] - a[2]).slice(0, DRAWN_EDGES);
  const lines = heaviest.map(([from, to, weight]) => {
    const [start, end] = [place(from, RADIUS), place(to, RADIUS - size(to) - 8)];
    return svg("path", {
      d: `M${start} Q${start.map((value, axis) => (value + end[axis]) / 8)} ${end}`,
      "stroke-width": 0.7 + 4 * Math.sqrt(weight / heaviest[0][2]),
      "marker-end": "url(#arrow)",
    });
  });
  const nodes = names.map((name) => {
    const degrees = (angle(name) * 180) / Math.PI;
    const isLeft = Math.abs(degrees) > 90;
    const [cx, cy] = place(name, RADIUS);
    const turn = names.length > 12 ? `rotate(${isLeft ? degrees + 180 : degrees})` : "";
    return svg("g", {},
      svg("title", {}, `${name}: ${number(received[name])} links from other hosts`),
      svg("circle", { cx, cy, r: size(name) }),
      svg("text", { transform: `translate(${place(name, RADIUS + 22)}) ${turn}`, "text-anchor": isLeft ? "end" : "start" },
        name.length > 22 ? `${name.slice(0, 21)}…` : name));
  });
  const arrow = svg("marker",
    { id: "arrow", markerWidth: 9, markerHeight: 9, refX: 2, refY: 4.5, orient: "auto", markerUnits: "userSpaceOnUse" },
    svg("path", { d: "M0 0 9 4.5 0 9z" }));
  const picture = svg("svg",
    { class: "graph", viewBox: "-480 -430 960 860", role: "img", "aria-label": "The host graph" },
    arrow, lines, nodes);
  return [
    card(["Links between hosts ", html("small", {}, `${names.length} of ${number(host_count)}, sized by the links they get`)],
      html("div", { class: "rows" }, picture)),
    heaviest.length && html("div", { class: "stack" },
      card("The strongest", table(heaviest.slice(0, 20).map(([from, to, links]) => ({ from, to, links }))))),
  ];
}
