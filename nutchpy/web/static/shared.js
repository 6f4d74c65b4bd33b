// Every view builds nodes with these. No string is ever read as markup, so crawled text stays text.

export const $ = (id) => document.getElementById(id);
export const number = (value) => value.toLocaleString("en");
export const moment = (time) => new Date(time).toLocaleString();
export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));
export const route = (view, parameters) => `#${view}?${new URLSearchParams(parameters)}`;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const quiet = (text) => html("p", { class: "quiet" }, text);
export const card = (title, ...children) =>
  html("section", { class: "card" }, html("h2", {}, title), children);
export const explained = (url) => html("a", { href: route("explore", { url }), title: url }, url);
export const urlRow = (url, remark, tone = "") =>
  html("li", {}, explained(url), remark && html("span", { class: tone }, remark));

export function table(rows) {
  const value = (item) => {
    if (typeof item === "number") return number(item);
    return /^https?:\/\/\S+$/.test(item) ? explained(item) : item;
  };
  const heads = Object.keys(rows[0]).map((name) => html("th", {}, name.replaceAll("_", " ")));
  const cells = (row) => Object.values(row).map((cell) => html("td", {}, [cell].flat().map(value)));
  const body = rows.map((row) => html("tr", {}, cells(row)));
  return html("div", { class: "rows" }, html("table", {}, html("tr", {}, heads), body));
}

export function showProblem(message) {
  $("problem").textContent = message ?? "";
  $("problem").hidden = !message;
}

// The answer, and whether it is up to date. It is undefined while the server is working it out.
export async function request(path, parameters = {}, body = undefined) {
  const options = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(`api/${path}?${new URLSearchParams(parameters)}`, options).catch(() => {
    throw new Error("the console cannot reach nutchpy. Is `nutchpy serve` still running?");
  });
  const answer = await response.json().catch(() => ({ detail: response.statusText }));
  if (!response.ok) throw new Error(answer.detail[0]?.msg ?? answer.detail);
  if (response.status === 202) return [undefined, false];
  return [answer, response.headers.get("X-Up-To-Date") !== "false"];
}

export const ask = async (...parts) => (await request(...parts))[0];
