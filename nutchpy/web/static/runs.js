import { among, loaded } from "./paged.js";
import { ask } from "./server.js";
import { card, html, moment, number, quiet, svg, table } from "./shared.js";

const OUTCOMES = { new: "good", changed: "plain", gone: "faint", held: "warn", failed: "bad" };
const ENDINGS = { 0: "finished", 1: "nothing was due", 4: "needs attention", 130: "stopped" };
const [LISTED, CHARTED, FEWEST_PLACES] = [1000, 60, 12];

export async function* runs() {
  const status = await ask("status", { limit: LISTED });
  if (!status.runs.length) return yield [quiet("No run is recorded yet.")];
  const ending = (run, index) => {
    if (run.exit_status === null) return status.running && !index ? "running" : "did not end";
    return ENDINGS[run.exit_status] ?? "failed";
  };
  const rows = status.runs.map((run, index) => ({
    began: moment(run.began),
    command: run.command,
    result: ending(run, index),
    seconds: run.seconds && Math.round(run.seconds * 10) / 10,
    ...Object.fromEntries(Object.keys(OUTCOMES).map((name) => [name, run[name]])),
  }));
  const title = rows.length < LISTED ? "All runs" : "The newest runs";
  const charted = status.runs.filter((run) => run.command === "crawl" || pagesOf(run)).slice(0, CHARTED);
  yield [
    charted.length && card("What became of pages, run by run", chart(charted.reverse())),
    html("div", { class: "stack" }, await loaded({ key: "runs", title, load: among(rows), draw: table, size: 20 })),
  ];
}

const pagesOf = (run) => Object.keys(OUTCOMES).reduce((sum, name) => sum + (run[name] ?? 0), 0);

function chart(charted) {
  const most = Math.max(1, ...charted.map(pagesOf));
  const places = Math.max(FEWEST_PLACES, charted.length);
  const bars = charted.map((run, index) => {
    let y = 1;
    const parts = Object.entries(OUTCOMES).filter(([name]) => run[name]).map(([name, tone]) =>
      svg("rect", { class: tone, x: index + 0.1, width: 0.8, y: (y -= run[name] / most), height: run[name] / most },
        svg("title", {}, `${moment(run.began)}: ${number(run[name])} ${name}`)));
    return svg("g", {}, parts);
  });
  const label = `Pages in each of ${charted.length} runs. The table below has the numbers.`;
  return html("div", { class: "chart" },
    html("div", { class: "axis" }, html("span", {}, `${number(most)} at the most`),
      html("span", { class: "legend" }, Object.entries(OUTCOMES).map(([name, tone]) => html("span", { class: tone }, name)))),
    svg("svg", { viewBox: `0 0 ${places} 1`, preserveAspectRatio: "none", role: "img", "aria-label": label }, bars),
    html("div", { class: "axis" }, `From ${moment(charted[0].began)} to ${moment(charted.at(-1).began)}`));
}
