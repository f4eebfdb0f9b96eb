// The inspector: all that is known of the selected step.

const LONGEST_SHOWN = 4000; // characters of a block, until the reader asks for all
const LONGEST_SHORT = 60;
const MOST_BLOCKS = 100;
const openSections = new Map(); // the reader's choices last from step to step
let pickedValue = 0;

function drawInspector() {
  const step = view.selected;
  byId("title").className = classesOf(step);
  byId("title").replaceChildren(element("span", "", step.id && element("span", "id", step.id)), element("span", "name", step.name));
  const sections = (step.sections ?? []).map(sectionAt).map(sectionView);
  const ratings = step.ratings.filter((rating) => rating.blocks.length).flatMap((rating) => rating.blocks);
  if (ratings.length) sections.unshift(sectionView({ key: "ratings", title: "Comment", blocks: ratings }));
  if (step.prompt) sections.push(...promptViews(step.prompt));
  if (!step.id && data.origins.length) {
    const answer = sections.findLastIndex((each) => each.matches(".section-result, .section-error"));
    sections.splice(answer + 1, 0, foldable("origins", "Where its values came from", true, originViews));
  }
  byId("details").replaceChildren(element("div", "facts", ...factsOf(step)), ...sections);
  byId("details").scrollTop = 0;
  if (view.query) byId("details").querySelector("pre mark")?.scrollIntoView({ block: "nearest" });
}

function factsOf(step) {
  const kind = step.kind === "model" || step.kind === "tool" ? `${step.kind} call by ${step.agent}` : step.id && step.kind;
  const facts = [kind, step.time, step.tokens && `${step.tokens} tokens`, step.cost].filter(Boolean);
  const status = element("span", `badge ${step.status}`, step.status);
  return [status, ...badgesOf(step), ...facts.map((fact) => element("span", "", fact))];
}

// Its content is made when it first opens.
function foldable(key, title, isOpen, content) {
  const details = element("details", `section-${key}`, element("summary", "", title));
  const fill = () => details.open && details.childElementCount === 1 && details.append(...content());
  details.open = isOpen === "always" || (openSections.get(key) ?? isOpen);
  details.addEventListener("toggle", fill);
  details.firstChild.addEventListener("click", () => openSections.set(key, !details.open));
  fill();
  return details;
}

function sectionView({ key, title, isFolded, blocks }) {
  const isFound = view.query && key !== "messages" && blocks.some((place) => queryPattern("i").test(blockAt(place).text));
  return foldable(key, title, isFound ? "always" : !isFolded, () => blockViews(blocks));
}

function promptViews(prompt) {
  const messages = messagesOf(prompt);
  const news = [...prompt.changes, ...messages.slice(prompt.kept).flat()];
  const all = { key: "messages", title: `All messages (${messages.length})`, isFolded: true, blocks: messages.flat() };
  const sections = [...(news.length ? [{ key: "new", title: prompt.title, blocks: news }] : []), all];
  return [...sections, ...prompt.head.map(sectionAt)].map(sectionView);
}

function blockViews(places) {
  const views = places.slice(0, MOST_BLOCKS).map((place) => blockView(blockAt(place)));
  const rest = places.slice(MOST_BLOCKS);
  if (rest.length) views.push(button("more", `Show more (${rest.length} left)`, (self) => self.replaceWith(...blockViews(rest))));
  return views;
}

function blockView({ label, form, text }) {
  const end = LONGEST_SHOWN + (view.query ? Math.max(text.search(queryPattern("i")), 0) : 0);
  const body = element("pre", "", marked(text.slice(0, end)));
  const block = element("div", `block ${form}`, label && element("span", "key", marked(label)), body);
  block.classList.toggle("short", label.length + text.length <= LONGEST_SHORT && !text.includes("\n"));
  if (text.length > end) {
    block.append(button("more", `Show all ${text.length.toLocaleString()} characters`, (self) => {
      body.replaceChildren(marked(text));
      self.remove();
    }));
  }
  return block;
}

function originViews() {
  const way = element("div", "");
  const pick = (at) => {
    pickedValue = at;
    values.forEach((each, index) => (each.ariaPressed = index === at));
    const { verdict, hops } = data.origins[at];
    way.replaceChildren(element("p", "verdict", verdict), ...hops.map(hopView));
  };
  const values = data.origins.map((origin, at) => button(origin.source, origin.text, () => pick(at)));
  pick(pickedValue);
  return [element("div", "values", ...values), way];
}

function hopView([step, where, [before, value, after]]) {
  const excerpt = element("span", "", before, value && element("mark", "", value), after);
  const hop = element("a", "hop", element("span", "id", step), element("span", "", where), excerpt);
  hop.href = `#${step}`;
  return hop;
}
