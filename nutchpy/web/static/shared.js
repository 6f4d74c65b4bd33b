// Every view builds nodes with these. No string is ever read as markup, so crawled text stays text.

export const $ = (id) => document.getElementById(id);
export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const moment = (time) => new Date(time).toLocaleString();
export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));
export const route = (view, parameters) => `#${view}?${new URLSearchParams(parameters)}`;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name.slice("on".length), value);
    else if (value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const quiet = (...text) => html("p", { class: "quiet" }, text);
export const button = (label, onclick, attributes = {}) =>
  html("button", { type: "button", onclick, ...attributes }, label);
export const card = (title, ...children) =>
  html("section", { class: "card" }, html("h2", {}, title), children);

// Addresses differ at their ends, so they wrap and are never cut, and their origin is faint.
export function explained(url) {
  const [, origin, rest] = url.match(/^(\w+:\/\/[^/]*)?(.*)/s);
  return html("a", { class: "url", href: route("explore", { url }) }, html("span", {}, origin), rest);
}

export const urlRow = (url, ...remarks) =>
  html("li", {}, explained(url), remarks.some(Boolean) && html("span", { dir: "auto" }, remarks));
export const list = (items) => html("ul", { class: "urls", tabindex: 0 }, items);

// Each cell names its column, for narrow screens, on which a row becomes a block.
export function table(rows) {
  const value = (item) => {
    if (typeof item === "number") return number(item);
    return typeof item === "string" && /^https?:\/\/\S+$/.test(item) ? explained(item) : item;
  };
  const names = Object.keys(rows[0]).filter((name) => rows.some((row) => [row[name] ?? []].flat().length));
  const label = (name) => name.replaceAll("_", " ");
  const cell = (row, name) =>
    html("td", { "data-label": label(name) }, html("div", {}, [row[name]].flat().map(value)));
  return html("table", {},
    html("thead", {}, html("tr", {}, names.map((name) => html("th", {}, label(name))))),
    html("tbody", {}, rows.map((row) => html("tr", {}, names.map((name) => cell(row, name))))));
}

// What a tab remembers through reloads and visits to other sites.
export const recall = (key) => JSON.parse(sessionStorage.getItem(key));
export const remember = (key, value) => sessionStorage.setItem(key, JSON.stringify(value));
