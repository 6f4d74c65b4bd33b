// The crawl view. All that it shows is read from the crawl, so every tab and shell agrees with it.

import { drawForm, setUpForm } from "./form.js";
import { makePanels } from "./panels.js";
import { ask, failureOf, showProblem } from "./server.js";
import { $, html, moment, number, pause, svg } from "./shared.js";
import { plain, word } from "./words.js";

const TONES = { fetched: "good", notmodified: "good", failed: "bad", gone: "bad", robots_denied: "warn" };
const LIVE_LISTS = ["frontier", "visited", "failures"];

let activity = { state: "empty", version: 0, cycle_statuses: {}, rates: [], frontier: [], visited: [], failures: [] };
let run = {};
let site = "";
let panels;
let listed = null; // what the crawl was like when the stored lists were read
let cleared = null; // the version and the newest result when Clear was pressed
let refreshing = Promise.resolve();

const isRunning = () => run.running || activity.running;

export async function watchCrawl() {
  setUpForm(refresh);
  $("clear").addEventListener("click", () => {
    cleared = { version: activity.version, time: Date.parse(activity.visited[0]?.fetched_at ?? 0) };
    refresh();
  });
  for (let hasFailed = false; ; ) {
    await pause(1);
    if (document.hidden || $("crawl-view").hidden) continue;
    try {
      await refresh();
      if (hasFailed) showProblem(null);
      hasFailed = false;
    } catch (error) {
      showProblem(error.message);
      hasFailed = true;
    }
  }
}

export async function* crawl(parameters) {
  if (!panels || site !== (parameters.get("site") ?? "")) {
    site = parameters.get("site") ?? "";
    panels = makePanels(site, newest);
    listed = null;
    $("attention").replaceChildren(panels.seeds.node, panels.held.node);
    $("site").replaceChildren(`Showing only ${site}. `, html("a", { href: "#crawl" }, "Show all sites"));
    $("site").hidden = !site;
  }
  const { frontier, visited, failures, files, sites } = panels;
  yield [
    html("div", { class: "columns" }, [frontier, visited, failures, files].map(({ node }) => node)),
    html("div", { class: "stack" }, sites.node),
  ];
  await refresh();
}

function newest(name) {
  if (!LIVE_LISTS.includes(name)) return null;
  if (cleared) return name === "frontier" ? [] : activity[name].filter(isAfterClear);
  if (!(activity.running || activity.cycle_urls)) return null;
  return name === "frontier" ? activity.frontier.map((url) => ({ url })) : activity[name];
}

const isAfterClear = (row) => Date.parse(row.fetched_at) > cleared.time;

// One at a time, so that an older answer never follows a newer one.
const refresh = () => (refreshing = refreshing.catch(() => {}).then(update));

async function update() {
  run = await ask("crawl");
  activity = (await ask("activity", { may_rest: run.writing })) ?? activity;
  if (cleared?.version !== activity.version) cleared = null;
  drawForm({ asked: activity.asked, isRunning: isRunning(), canStop: run.running });
  drawRate(cleared ? [] : activity.rates);
  if (isRunning()) drawState();
  const stats = await ask("stats", { site, may_rest: run.writing });
  if (stats) drawStats(stats);
  // Reading a list takes from a running crawl, so they keep pace with its statistics, which rest.
  const now = JSON.stringify([stats, activity.running, Boolean(activity.cycle_urls), cleared]);
  for (const [name, panel] of Object.entries(panels)) {
    if (listed !== now || newest(name)) await panel.reload();
  }
  listed = now;
  drawState();
}

function stateText() {
  if (run.running) return run.job === "crawl" ? "Running" : "Working";
  if (activity.running) return "Running, from another program";
  if (activity.state === "waiting") return `Waiting for the next round, at ${moment(activity.next_round)}`;
  if (run.failed || activity.state === "failed") return "Failed";
  if (activity.state === "stopped") return "Stopped. Start goes on from here, unless you change a setting.";
  if (activity.state === "empty") return "No crawl here yet. Give a start URL.";
  if (activity.state === "ready") return "Ready. Nothing has been fetched yet.";
  if (!panels.held.node.hidden) return "Finished, but pages are held";
  return panels.seeds.node.hidden ? "Finished" : "Finished, but a start URL gave no page";
}

function drawState() {
  const state = stateText();
  if ($("state").textContent !== state) $("state").textContent = state;
  $("state").className = isRunning() ? "good" : state === "Failed" ? "bad" : state.includes(", but") ? "warn" : "";
  const failure = state === "Failed" && (run.failed ? failureOf(run) : activity.error);
  if ($("failure").dataset.text !== String(failure)) $("failure").replaceChildren(...plain(failure || ""));
  $("failure").dataset.text = failure;
  $("failure").hidden = !failure;
  $("directory").textContent = run.directory.split(/[\\/]/).pop();
  $("directory").title = run.directory;
  const done = Object.values(activity.cycle_statuses).reduce((sum, count) => sum + count, 0);
  Object.assign($("cycle"), { hidden: !activity.cycle_urls, max: activity.cycle_urls || 1, value: done });
  $("cycle-count").textContent = activity.cycle_urls
    ? `${number(done)} of ${number(activity.cycle_urls)} in this cycle. The totals take them in when it ends.`
    : "";
}

function drawStats({ urls, exportable, due, hosts, statuses }) {
  const totals = { "Known URLs": urls, Pages: exportable, Due: due, Sites: hosts };
  $("totals").replaceChildren(...Object.entries(totals).map(([name, count]) =>
    html("div", { class: "card" }, html("span", { class: "quiet" }, name), html("b", {}, number(count)))));
  const most = Math.max(1, ...Object.values(statuses));
  $("statuses").replaceChildren(...Object.entries(statuses).flatMap(([status, count]) => [
    html("span", {}, word(status)),
    svg("svg", { class: TONES[status] ?? "" },
      svg("rect", { width: `${(100 * count) / most}%`, height: "100%", rx: 2 })),
    html("b", {}, number(count)),
  ]));
}

function drawRate(rates) {
  const most = Math.max(1, ...rates);
  const bars = rates.map((rate, x) =>
    svg("rect", { x, width: 0.8, y: 1 - rate / most, height: rate / most }));
  const recent = rates.slice(-5).reduce((sum, rate) => sum + rate, 0) / 5;
  const label = rates.some(Boolean) ? `${number(recent)} now, ${number(most)} at the peak` : "";
  $("rate-now").textContent = label;
  $("rate").replaceChildren(
    svg("svg", { viewBox: "0 0 60 1", preserveAspectRatio: "none", role: "img", "aria-label": label }, bars),
    html("div", { class: "axis" }, html("span", {}, "a minute ago"), html("span", {}, "now")),
  );
}
