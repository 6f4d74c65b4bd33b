import { html, number, quiet, table } from "./shared.js";

export function audit({ urls, findings, notes }) {
  const all = Object.values(findings);
  const passed = all.filter(({ count }) => !count).map(({ title }) => title.toLowerCase());
  return [
    quiet([`${number(urls)} known URLs were checked.`, ...notes].join(" ")),
    html("div", { class: "stack" }, all.filter(({ count }) => count).map(drawFinding)),
    passed.length && quiet(`None found: ${passed.join(", ")}.`),
  ];
}

function drawFinding({ title, advice, count, rows }) {
  const shown = rows.length < count ? ` The first ${rows.length} are shown.` : "";
  return html("details", { class: "card warn", ...(count <= 10 && { open: "" }) },
    html("summary", {}, title, html("span", { class: "count" }, number(count))),
    quiet(advice + shown),
    table(rows));
}
