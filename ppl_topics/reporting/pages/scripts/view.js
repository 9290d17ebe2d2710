// The address says what the page shows, as in #groups?topic=3&by=1. Every change goes through it,
// so Back, Forward, reloading and a pasted link all give the same view and the same controls.

const CONTROLS = new Map(all("[data-key]").map((control) => [control.dataset.key, control]));
const watchers = [];
const onLeaving = new Map(); // by address: where the focus and the page stood
let view = parseView("");

function parseView(hash) {
  const [place, ...query] = hash.replace(/^#/, "").split("?");
  return { place, settings: new URLSearchParams(query.join("?")) };
}

function address({ place, settings }) {
  const query = String(settings);
  return `#${place}${query && "?"}${query}`;
}

function usualValue(control) {
  const options = [...(control?.options ?? [])];
  return (options.find((option) => option.defaultSelected) ?? options[0])?.value ?? "";
}

// A value that the control does not offer counts as its usual one.
function chosen(key) {
  const [control, value] = [CONTROLS.get(key), view.settings.get(key)];
  const offered = !control?.options || [...control.options].some((option) => option.value === value);
  return value !== null && offered ? value : usualValue(control);
}

// Calls `update` at the start, and whenever what `read` returns has changed.
function watch(read, update) {
  watchers.push({ read, update, last: undefined });
}

function show(next) {
  view = next;
  for (const [key, control] of CONTROLS) {
    if (control.value !== chosen(key)) control.value = chosen(key);
  }
  for (const block of all("[data-when]")) {
    const [key, value] = block.dataset.when.split("=");
    block.hidden = chosen(key) !== value;
  }
  for (const watcher of watchers) {
    const values = watcher.read();
    if (JSON.stringify(values) !== watcher.last) watcher.update(...values);
    watcher.last = JSON.stringify(values);
  }
  drawFigures();
}

// Opening a topic moves what is below it before the browser notes the position, so we keep our own.
function leave() {
  onLeaving.set(address(view), { focus: document.activeElement, top: scrollY });
}

function go(place, changes = {}, { replace = false } = {}) {
  const next = { place, settings: new URLSearchParams(view.settings) };
  for (const [key, value] of Object.entries(changes)) {
    if (value === usualValue(CONTROLS.get(key))) next.settings.delete(key);
    else next.settings.set(key, value);
  }
  const unchanged = address(next) === address(view);
  leave();
  history.replaceState({ seen: true }, "");
  show(next);
  history[replace || unchanged ? "replaceState" : "pushState"]({ seen: true }, "", address(next));
}

// Moves the keyboard there too.
function arrive() {
  const element = view.place && byId(view.place);
  if (!element) return;
  const target = element.querySelector("h2, summary") ?? element;
  if (target.tabIndex < 0) target.tabIndex = -1;
  element.scrollIntoView();
  target.focus({ preventScroll: true });
}

function followLink(event) {
  const link = event.target.closest('a[href^="#"]');
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const { place, settings } = parseView(link.getAttribute("href"));
  go(place, { ...topicsAfterMovingTo(place), ...Object.fromEntries(settings) });
  arrive();
}

function arriveByAddress() {
  const left = history.state?.seen && onLeaving.get(address(view));
  if (!left) return arrive();
  left.focus?.focus({ preventScroll: true });
  scrollTo(0, left.top);
}

function startView() {
  for (const [key, control] of CONTROLS) {
    let typing = false; // a whole search is one step of the history
    control.addEventListener("blur", () => (typing = false));
    addEventListener("popstate", () => (typing = false));
    control.addEventListener("input", () => {
      const place = control.closest("section").id;
      const kept = place === "topics" ? { open: "" } : topicsAfterMovingTo(place);
      go(place, { ...kept, [key]: control.value }, { replace: typing });
      typing = !control.options;
    });
  }
  addEventListener("click", followLink);
  history.scrollRestoration = "manual";
  addEventListener("popstate", () => {
    if (history.state?.seen) leave(); // to a typed address, the browser has jumped already
    show(parseView(location.hash));
  });
  addEventListener("hashchange", arriveByAddress); // which comes after the browser has moved the focus
  show(parseView(location.hash));
  arrive();
}
