// The tree of steps. Only the rows in view are drawn, so a task of any length stays quick.

const ROW_HEIGHT = 28;
const INDENT = 14;
const DEEPEST_INDENT = 12;
const tree = byId("tree");
const wholeSpan = Math.max(steps[0].span[1], 1e-6);
let shown = steps;

function refold() {
  for (const step of steps) step.isHidden = Boolean(step.parent && (step.parent.isFolded || step.parent.isHidden));
  shown = steps.filter((step) => !step.isHidden);
}

function fold(step, isFolded) {
  step.isFolded = isFolded;
  refold();
  select(view.selected.isHidden ? step : view.selected, view.selected.isHidden);
}

function reveal(step) {
  if (step.isHidden) {
    for (let above = step.parent; above; above = above.parent) above.isFolded = false;
    refold();
  }
  byId("rows").style.height = `${shown.length * ROW_HEIGHT}px`;
  const top = shown.indexOf(step) * ROW_HEIGHT;
  tree.scrollTop = Math.min(Math.max(tree.scrollTop, top + 2 * ROW_HEIGHT - tree.clientHeight), top - ROW_HEIGHT);
}

function drawTree() {
  byId("rows").style.height = `${shown.length * ROW_HEIGHT}px`;
  const first = Math.max(Math.floor(tree.scrollTop / ROW_HEIGHT) - 10, 0);
  const inView = shown.slice(first, first + Math.ceil(tree.clientHeight / ROW_HEIGHT) + 20);
  const matches = new Set(view.matches);
  byId("rows").replaceChildren(...inView.map((step, at) => rowOf(step, first + at, matches)));
  tree.setAttribute("aria-activedescendant", `row-${view.selected.index}`);
}

function rowOf(step, place, matches) {
  const twist = element("span", "twist", step.hasChildren && (step.isFolded ? "▸" : "▾"));
  const texts = ["given", "outcome"].map((key) => step[key] && element("span", key, marked(step[key])));
  const name = element("span", "name", marked(step.name));
  const label = element("span", "label", twist, step.id && element("span", "id", step.id), name, ...badgesOf(step), ...texts);
  label.style.paddingLeft = `${Math.min(step.depth, DEEPEST_INDENT) * INDENT}px`;

  const bar = element("span", "");
  bar.style.left = `${(100 * step.span[0]) / wholeSpan}%`;
  bar.style.width = `${(100 * (step.span[1] - step.span[0])) / wholeSpan}%`;
  const figures = ["time", "tokens", "cost"].map((key) => element("span", key, step[key]));

  const row = element("div", `row ${classesOf(step)}`, label, element("span", "track", bar), ...figures);
  row.classList.toggle("unmatched", Boolean(view.query) && !matches.has(step));
  row.style.top = `${place * ROW_HEIGHT}px`;
  Object.assign(row, { id: `row-${step.index}`, role: "treeitem", ariaLevel: step.depth + 1 });
  row.ariaSelected = step === view.selected;
  if (step.hasChildren) row.ariaExpanded = !step.isFolded;
  row.addEventListener("click", (event) => (event.target === twist && step.hasChildren ? fold(step, !step.isFolded) : select(step)));
  return row;
}
