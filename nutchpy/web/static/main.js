// Shows the view that the address names. Each view keeps its query and its place on the page.

import { audit } from "./audit.js";
import { crawl, watchCrawl } from "./crawl.js";
import { explore } from "./explore.js";
import { hosts } from "./hosts.js";
import { runs } from "./runs.js";
import { search } from "./search.js";
import { showProblem } from "./server.js";
import { $, recall, remember, route } from "./shared.js";
import { wordsLoaded } from "./words.js";

const views = { crawl, search, explore, hosts, audit, runs };
let turn = 0;
let settled = null; // the address whose view is whole, and whose scrolling is the user's own

async function show() {
  const [wanted, query] = location.hash.slice(1).split(/\?(.*)/s);
  const name = Object.hasOwn(views, wanted) ? wanted : "crawl";
  const parameters = new URLSearchParams(query);
  const ownTurn = ++turn;
  settled = null;
  showProblem(null);
  remember(`view ${name}`, query ? `#${name}?${query}` : `#${name}`);
  for (const link of document.querySelectorAll("nav a")) {
    const { view } = link.dataset;
    link.href = recall(`view ${view}`) ?? `#${view}`;
    link.ariaCurrent = view === name ? "page" : null;
    $(`${view}-view`).hidden = view !== name;
    if (view === name) document.title = `${link.textContent} · nutchpy`;
  }
  const input = $(`${name}-view`).querySelector(".ask input");
  if (input) input.value = parameters.get(input.name) ?? "";
  if (input && !input.value) input.focus();
  try {
    await wordsLoaded;
    for await (const nodes of views[name](parameters)) {
      if (ownTurn !== turn) return;
      $(`${name}-result`).replaceChildren(...nodes.filter(Boolean));
    }
  } catch (error) {
    if (ownTurn !== turn) return;
    if (name !== "crawl") $(`${name}-result`).replaceChildren();
    showProblem(error.message);
  }
  if (ownTurn !== turn) return;
  scrollTo(0, recall(`scroll ${location.hash}`) ?? 0);
  settled = location.hash;
}

for (const form of document.querySelectorAll("form[data-view]")) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    history.pushState(null, "", route(form.dataset.view, new FormData(form)));
    remember(`scroll ${location.hash}`, 0);
    show();
  });
}
history.scrollRestoration = "manual"; // a browser would try it before the view has come
addEventListener("scroll", () => {
  if (settled === location.hash) remember(`scroll ${location.hash}`, scrollY);
});
addEventListener("hashchange", show);
addEventListener("remedied", show);
show();
watchCrawl();
