// The cursor, and the keys and buttons that move it.

const search = byId("search");
const errors = steps.filter((step) => step.id && ["failed", "rejected"].includes(step.status));
const calls = steps.filter((step) => ["model", "tool", "function"].includes(step.kind));
const slowest = largest(calls, (step) => step.span[1] - step.span[0]);
const costliest = largest(calls, (step) => Number(step.cost?.match(/[\d.]+/)?.[0] ?? 0));
let addressTimer;

function largest(candidates, size) {
  return candidates.reduce((best, step) => (size(step) > (best ? size(best) : 0) ? step : best), null);
}

function select(step, isRevealed = true) {
  if (!step) return;
  view.selected = step;
  if (isRevealed) reveal(step);
  drawTree();
  drawInspector();
  const place = view.matches.indexOf(step) + 1;
  byId("found").textContent = view.query && (place ? `${place} of ${view.matches.length}` : `${view.matches.length} found`);
  byId("previous").disabled = step === shown[0];
  byId("next").disabled = step === shown.at(-1);
  // Later, as browsers limit how often the address may change.
  clearTimeout(addressTimer);
  addressTimer = setTimeout(() => history.replaceState(null, "", `#${step.id}`), 200);
}

function move(rows) {
  select(shown[Math.min(Math.max(shown.indexOf(view.selected) + rows, 0), shown.length - 1)]);
}

// To the next or the previous of these steps, round and round.
function jump(among, isBack) {
  const here = view.selected.index;
  select(isBack ? among.findLast((step) => step.index < here) ?? among.at(-1) : among.find((step) => step.index > here) ?? among[0]);
}

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.className ? root.className === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.className = isDark ? "light" : "dark";
}

const pageOfRows = () => Math.max(Math.floor(tree.clientHeight / ROW_HEIGHT) - 1, 1);
const isOpen = () => view.selected.hasChildren && !view.selected.isFolded;
const MOVES = {
  ArrowDown: () => move(1),
  ArrowUp: () => move(-1),
  PageDown: () => move(pageOfRows()),
  PageUp: () => move(-pageOfRows()),
  Home: () => select(shown[0]),
  End: () => select(shown.at(-1)),
  ArrowLeft: () => (isOpen() ? fold(view.selected, true) : select(view.selected.parent)),
  ArrowRight: () => (isOpen() ? move(1) : fold(view.selected, false)),
};
const KEYS = {
  j: () => move(1),
  k: () => move(-1),
  n: () => jump(view.matches, false),
  N: () => jump(view.matches, true),
  e: () => jump(errors, false),
  E: () => jump(errors, true),
  s: () => select(slowest),
  c: () => select(costliest),
  t: switchTheme,
  "/": () => (search.focus(), search.select()),
  Escape: () => tree.focus(),
};
const SEARCH_KEYS = {
  Enter: (event) => jump(view.matches, event.shiftKey),
  ArrowDown: KEYS.n,
  ArrowUp: KEYS.N,
  Escape: KEYS.Escape,
};

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const isReading = event.target === byId("details"); // there the arrows scroll
  const action = event.target === search ? SEARCH_KEYS[event.key] : KEYS[event.key] ?? (!isReading && MOVES[event.key]);
  if (action) {
    event.preventDefault();
    action(event);
  }
});
search.addEventListener("input", () => {
  view.query = search.value.trim();
  view.matches = matchingSteps();
  select(view.matches.includes(view.selected) ? view.selected : view.matches[0] ?? view.selected);
});
const BUTTONS = { previous: KEYS.k, next: KEYS.j, error: KEYS.e, slowest: KEYS.s, costliest: KEYS.c, theme: KEYS.t };
for (const [id, action] of Object.entries(BUTTONS)) byId(id).addEventListener("click", action);
tree.addEventListener("scroll", drawTree);
addEventListener("resize", drawTree);
const followAddress = () => select(stepsById.get(location.hash.slice(1)) ?? steps[0]);
addEventListener("hashchange", followAddress);

document.title = `${data.crew} · task ${data.task}`;
byId("crew").textContent = data.crew || "Crew";
byId("facts").append(
  ...factsOf(steps[0]),
  element("span", "", `${(steps.length - 1).toLocaleString()} step${steps.length === 2 ? "" : "s"}`),
  element("span", "wide", new Date(data.startedAt * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })),
  element("span", "wide id", data.task),
);
byId("error").disabled = !errors.length;
byId("slowest").disabled = !slowest;
byId("costliest").disabled = !costliest;
followAddress();
tree.focus();
