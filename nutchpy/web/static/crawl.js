import { $, ask, html, number, pause, request, showProblem, svg, urlRow } from "./shared.js";

const TONES = { fetched: "good", notmodified: "good", failed: "bad", gone: "bad", robots_denied: "warn" };
const NOTHING = { version: 0, cycle_statuses: {}, rates: [], frontier: [], visited: [], failures: [], files: [] };

let activity = NOTHING;
let stats = { version: 0, urls: 0, hosts: 0, due: 0, exportable: 0, statuses: {} };
let run = { messages: [] };
let wasStopped = false;
let wasRunning = false;
let cleared = null; // what the panels held when Clear was pressed

export async function watchCrawl() {
  $("crawl-form").addEventListener("submit", start);
  $("stop").addEventListener("click", () => steer("stop", {}));
  $("clear").addEventListener("click", clear);
  for (let isFirst = true, hasFailed = false; ; isFirst = false) {
    if (isFirst || !(document.hidden || $("crawl-view").hidden)) {
      try {
        await refresh();
        if (hasFailed) showProblem(null);
        hasFailed = false;
      } catch (error) {
        showProblem(error.message);
        hasFailed = true;
      }
    }
    await pause(1);
  }
}

async function refresh() {
  run = await ask("crawl");
  const spare = { may_rest: wasRunning };
  activity = (await ask("activity", spare)) ?? activity;
  draw();
  if (stats.version !== activity.version) [stats = stats] = await request("stats", spare);
  wasRunning = activity.running;
  draw();
}

function start(event) {
  event.preventDefault();
  steer("crawl", Object.fromEntries([...new FormData(event.target)].filter(([, value]) => value)));
}

async function steer(path, body) {
  showProblem(null);
  try {
    run = await ask(path, {}, body);
    wasStopped = path === "stop";
    wasRunning = false;
    await refresh();
    $(wasStopped ? "start" : "stop").focus();
  } catch (error) {
    showProblem(error.message);
  }
}

function clear() {
  const time = Date.parse(activity.visited[0]?.fetched_at ?? 0);
  cleared = { time, messages: run.messages.join() };
  draw();
}

function draw() {
  const fresh = (rows) => rows.filter((row) => !cleared || Date.parse(row.fetched_at) > cleared.time);
  const isBlank = cleared && !fresh(activity.visited).length;
  drawState();
  drawTotals();
  drawRate(isBlank ? [] : activity.rates);
  drawStatuses(isBlank ? {} : stats.statuses);
  drawList("frontier", isBlank ? [] : activity.frontier, (url) => urlRow(url));
  drawList("visited", fresh(activity.visited), (row) => urlRow(row.url, row.http_status ?? row.reason));
  drawList("failures", fresh(activity.failures), (row) =>
    urlRow(row.url, `${row.http_status ?? ""} ${row.reason}`, "bad"));
  drawList("files", fresh(activity.files), (row) =>
    urlRow(row.url, `${number(Math.ceil(row.size / 1024))} KB`));
  drawList("messages", cleared?.messages === run.messages.join() ? [] : run.messages, (line) =>
    html("p", { class: run.failed ? "problem" : "quiet" }, line.replace(/^error: /, "")));
}

function drawState() {
  const isRunning = run.running || activity.running;
  const done = Object.values(activity.cycle_statuses).reduce((sum, count) => sum + count, 0);
  let state = activity.version ? "Idle" : "No crawl here yet. Give a start URL.";
  if (run.failed) state = "Failed";
  else if (wasStopped || activity.cycle_urls) state = "Stopped. Start goes on from here.";
  if (isRunning) state = run.running ? "Running" : "Running, from another program";
  if ($("state").textContent !== state) $("state").textContent = state;
  $("state").className = isRunning ? "running" : "";
  $("start").disabled = isRunning;
  $("stop").disabled = !run.running;
  $("directory").textContent = run.directory.split(/[\\/]/).pop();
  $("directory").title = run.directory;
  Object.assign($("cycle"), { hidden: !activity.cycle_urls, max: activity.cycle_urls || 1, value: done });
  $("cycle-count").textContent = activity.cycle_urls
    ? `${number(done)} of ${number(activity.cycle_urls)} in this cycle`
    : "";
}

function drawTotals() {
  const totals = { "Known URLs": stats.urls, Pages: stats.exportable, Due: stats.due, Hosts: stats.hosts };
  drawList("totals", Object.entries(totals), ([name, count]) =>
    html("div", { class: "card" }, html("span", { class: "quiet" }, name), html("b", {}, number(count))));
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

// The CrawlDB learns of a cycle only at its end, so its results so far are added here.
function drawStatuses(stored) {
  const counts = { ...stored };
  for (const [status, count] of Object.entries(stored.unfetched ? activity.cycle_statuses : {})) {
    if (status === "deferred" || status === "excluded") continue;
    const moved = Math.min(count, counts.unfetched);
    counts[status] = (counts[status] ?? 0) + moved;
    counts.unfetched -= moved;
  }
  const most = Math.max(1, ...Object.values(counts));
  drawList("statuses", Object.entries(counts).sort((a, b) => b[1] - a[1]), ([status, count]) => [
    html("span", {}, status),
    svg("svg", { class: TONES[status] ?? "" },
      svg("rect", { width: `${(100 * count) / most}%`, height: "100%", rx: 2 })),
    html("b", {}, number(count)),
  ]);
}

// Only when it has changed, and never from under the keyboard's focus.
const drawn = {};
function drawList(id, items, drawItem) {
  const key = JSON.stringify(items);
  if (drawn[id] === key || $(id).querySelector(":focus-visible")) return;
  drawn[id] = key;
  $(id).replaceChildren(...items.flatMap(drawItem));
}
