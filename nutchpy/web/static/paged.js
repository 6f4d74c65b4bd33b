// A list of any length: its count, a filter, and a part at a time. A tab remembers its place.

import { showProblem } from "./server.js";
import { button, html, number, quiet, recall, remember } from "./shared.js";

const WORTH_A_FILTER = 10;

// `load` gives `total` and `rows`. A list that is still growing has no total, only a `caption`.
export function paged({ key, title, load, draw, size = 50, empty = "Nothing here.", hidesEmpty = false }) {
  const place = recall(key) ?? { offset: 0, containing: "" };
  const move = (change) => {
    remember(key, Object.assign(place, change));
    reload().catch((error) => showProblem(error.message));
  };
  let typing;
  const filter = html("input", {
    type: "search", placeholder: "Filter", "aria-label": `Filter: ${title}`, hidden: true,
    value: place.containing,
    oninput() {
      clearTimeout(typing);
      typing = setTimeout(() => move({ containing: filter.value.trim(), offset: 0 }), 250);
    },
  });
  const previous = button("Previous", () => move({ offset: Math.max(0, place.offset - size) }));
  const next = button("Next", () => move({ offset: place.offset + size }));
  const [count, body] = [html("small"), html("div", {}, quiet("Working through the crawl…"))];
  const turns = html("div", { class: "turns", hidden: true }, previous, next);
  const node = html("section", { class: "card paged", "aria-label": title, hidden: hidesEmpty },
    html("div", { class: "head" }, html("h2", {}, `${title} `, count), filter), body, turns);

  let turn = 0;
  let drawn;
  async function reload() {
    const ownTurn = ++turn;
    const answer = await load({ ...place, limit: size });
    if (ownTurn !== turn) return;
    const { total, rows, caption } = answer;
    if (place.offset && place.offset >= total) return move({ offset: 0 });
    const last = Math.min(total, place.offset + size);
    const part = place.offset ? `${number(place.offset + 1)} to ${number(last)}` : number(last);
    count.textContent = caption ?? (total > size ? `${part} of ${number(total)}` : number(total));
    filter.hidden = !(place.containing || (total ?? rows.length) > WORTH_A_FILTER);
    turns.hidden = !(total > size);
    previous.disabled = !place.offset;
    next.disabled = last >= total;
    node.hidden = hidesEmpty && !total && !place.containing;
    // Only when it has changed, and never a growing one from under the keyboard's focus.
    if (drawn === JSON.stringify(answer) || (caption && body.querySelector("a:focus-visible"))) return;
    drawn = JSON.stringify(answer);
    const nothing = quiet(place.containing ? "Nothing matches the filter." : empty);
    body.replaceChildren(...[rows.length ? draw(rows, answer) : nothing].flat().filter(Boolean));
  }
  return { node, reload };
}

// A `load` for rows that are all here.
export const among = (all) => ({ containing, offset, limit }) => {
  const wanted = containing.toLowerCase();
  const rows = all.filter((row) => Object.values(row).join(" ").toLowerCase().includes(wanted));
  return { total: rows.length, rows: rows.slice(offset, offset + limit) };
};

export async function loaded(options) {
  const { node, reload } = paged(options);
  await reload();
  return node;
}
