// Runs in every page before its own scripts. It tells when the page has settled, and gives its HTML.
(() => {
  for (const name of ["RTCPeerConnection", "webkitRTCPeerConnection", "WebTransport", "SharedWorker"]) {
    delete window[name];
  }
  window.open = () => null;

  const LONGEST_TIMER = 2000, DEEPEST_TIMER = 3, QUIET = 40;
  const { setTimeout: later, clearTimeout: cancel, fetch: ask } = window;
  const pending = new Set();

  // A timer may bring content. One that timers have set again and again is a clock.
  let depth = 0;
  window.setTimeout = (action, delay, ...values) => {
    if (typeof action !== "function") return later(action, delay, ...values);
    const level = depth + 1;
    const timer = later(() => {
      pending.delete(timer);
      depth = level;
      try { action.apply(window, values); } finally { depth = 0; }
    }, delay);
    if (level <= DEEPEST_TIMER && !(delay > LONGEST_TIMER)) pending.add(timer);
    return timer;
  };
  window.clearTimeout = (timer) => { pending.delete(timer); cancel(timer); };

  window.fetch = (...values) => {
    const answer = ask(...values);
    const done = () => pending.delete(answer);
    pending.add(answer);
    answer.then(done, done);
    return answer;
  };
  const send = XMLHttpRequest.prototype.send;
  XMLHttpRequest.prototype.send = function (body) {
    this.addEventListener("loadend", () => pending.delete(this));
    send.call(this, body);
    if (this.readyState !== XMLHttpRequest.DONE) pending.add(this);
  };

  const state = () => `${document.body?.textContent.length} ${document.links.length}`;
  const shadowRoots = (root) => [...root.querySelectorAll("*")].flatMap(
    ({ shadowRoot }) => shadowRoot ? [shadowRoot, ...shadowRoots(shadowRoot)] : []);

  // Waits for up to `patience` ms. Returns whether the page stood still, and its HTML.
  Object.defineProperty(window, "nutchpySettle", {
    value: async ({ selector, patience, limit }) => {
      const end = performance.now() + patience;
      let isStill = false;
      while (!isStill && performance.now() < end) {
        const wasBusy = pending.size > 0, before = state();
        await new Promise((resume) => later(resume, wasBusy ? QUIET / 4 : QUIET));
        isStill = !wasBusy && !pending.size && before === state() && document.readyState === "complete";
      }
      const root = document.documentElement;
      const inner = root.getHTML({ shadowRoots: shadowRoots(root) });
      const html = root.cloneNode().outerHTML.replace(/<\/html>$/, "") + inner;
      const isShown = !selector || document.querySelector(selector) !== null;
      return [isStill, isShown, `<!doctype html>${html}`.slice(0, limit).toWellFormed()];
    },
  });
})();
