import { audit } from "./audit.js";
import { watchCrawl } from "./crawl.js";
import { explore } from "./explore.js";
import { hosts } from "./hosts.js";
import { search } from "./search.js";
import { $, pause, quiet, request, route, showProblem } from "./shared.js";

// Shows what there is at once, and the newest answer when the server has it.
const slowly = (path, draw) =>
  async function* () {
    for (let isFirst = true; ; isFirst = false) {
      const [answer, isCurrent] = await request(path);
      if (isCurrent) return yield draw(answer);
      if (isFirst) yield [quiet("Working through the crawl…"), ...(answer ? draw(answer) : [])];
      await pause(1);
    }
  };

const views = { search, explore, hosts: slowly("graph", hosts), audit: slowly("audit", audit) };
let turn = 0;

async function show() {
  const [wanted, query] = location.hash.slice(1).split("?");
  const name = Object.hasOwn(views, wanted) ? wanted : "crawl";
  const parameters = new URLSearchParams(query);
  const ownTurn = ++turn;
  showProblem(null);
  for (const link of document.querySelectorAll("nav a")) {
    const isShown = link.hash === `#${name}`;
    $(`${link.hash.slice(1)}-view`).hidden = !isShown;
    link.ariaCurrent = isShown ? "page" : null;
    if (isShown) document.title = `${link.textContent} · nutchpy`;
  }
  if (name === "crawl") return;
  const input = $(`${name}-view`).querySelector("input");
  if (input) input.value = parameters.get(input.name) ?? "";
  if (input && !input.value) input.focus();
  try {
    for await (const nodes of views[name](parameters)) {
      if (ownTurn !== turn) return;
      $(`${name}-result`).replaceChildren(...nodes.filter(Boolean));
    }
  } catch (error) {
    if (ownTurn !== turn) return;
    $(`${name}-result`).replaceChildren();
    showProblem(error.message);
  }
}

for (const form of document.querySelectorAll("form[data-view]")) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    history.pushState(null, "", route(form.dataset.view, new FormData(form)));
    show();
  });
}
addEventListener("hashchange", () => {
  scrollTo(0, 0);
  show();
});
show();
watchCrawl();
