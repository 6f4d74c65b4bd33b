// The form that starts and stops a crawl.

import { ask, showProblem } from "./server.js";
import { $, recall, remember } from "./shared.js";

const form = $("crawl-form");
const inputs = [...form.querySelectorAll("input")];
let isBusy = false;
let shownAsked = null;

function read() {
  const value = (input) => {
    if (input.type === "checkbox") return input.checked;
    return (input.type === "number" ? input.valueAsNumber : input.value.trim()) || null;
  };
  return Object.fromEntries(inputs.map((input) => [input.name, value(input)]));
}

function write(values) {
  for (const input of inputs) {
    if (input.type === "checkbox") input.checked = values[input.name];
    else input.value = values[input.name] ?? "";
  }
}

export function setUpForm(refresh) {
  async function steer(path, body) {
    if (isBusy) return; // a second click, or Enter pressed twice
    isBusy = true;
    showProblem(null);
    try {
      await ask(path, {}, body);
      await refresh();
    } catch (error) {
      showProblem(error.message);
    }
    isBusy = false;
  }
  if (recall("form")) write(recall("form"));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    remember("form", read());
    steer("crawl", read());
  });
  $("stop").addEventListener("click", () => steer("stop", {}));
}

// An unfinished crawl's options are shown once, so that they do not overwrite what is being typed.
export function drawForm({ asked, isRunning, canStop }) {
  if (asked && shownAsked !== JSON.stringify(asked)) write(asked);
  shownAsked = JSON.stringify(asked);
  $("start").disabled = isRunning;
  $("stop").disabled = !canStop;
}
