"use strict";
// The task's data, whose form data.py describes. Its text reaches the page only as text nodes.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const steps = data.steps;
const stepsById = new Map(steps.map((step) => [step.id, step]));
const AGENT_COLOURS = 6;
const agents = new Map();
const view = { selected: steps[0], query: "", matches: [] };

steps.forEach((step, index) => {
  step.index = index;
  step.parent = step.id ? stepsById.get(step.id.replace(/\.?\d+$/, "")) ?? steps[0] : null;
  step.depth = step.parent ? step.parent.depth + 1 : 0;
  step.ratings = data.ratings.filter((rating) => (stepsById.has(rating.step) ? rating.step : "") === step.id);
  if (step.parent) step.parent.hasChildren = true;
  if (step.kind === "agent" && !agents.has(step.agent)) agents.set(step.agent, agents.size % AGENT_COLOURS);
});

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

function button(className, label, action) {
  const made = element("button", className, label);
  made.addEventListener("click", () => action(made));
  return made;
}

function blockAt(place) {
  const [label, form, ...parts] = data.blocks[place];
  return { label, form, text: parts.map((part) => data.texts[part]).join("") };
}

function sectionAt(place) {
  const [key, title, isFolded, ...blocks] = data.sections[place];
  return { key, title, isFolded, blocks };
}

// Each message as the places of its blocks.
function messagesOf(prompt) {
  const messages = [];
  for (let link = prompt.last; link >= 0; link = data.links[link][0]) messages.push(data.links[link].slice(1));
  return messages.reverse();
}

function classesOf(step) {
  return `kind-${step.kind} status-${step.status} agent-${agents.get(step.agent)}`;
}

function ratingBadge(rating) {
  const word = rating.isGood === null ? "comment" : rating.isGood ? "good" : "bad";
  return element("span", `badge ${word}`, rating.isGood === null ? word : `rated ${word}`);
}

function badgesOf(step) {
  const marks = (step.marks ?? []).map((mark) => element("span", `badge ${step.id ? mark : ""}`, mark));
  return [...marks, ...step.ratings.map(ratingBadge)];
}

function queryPattern(flags) {
  return new RegExp(view.query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), flags);
}

// A text with the search's matches marked.
function marked(text = "") {
  const pieces = new DocumentFragment();
  let done = 0;
  for (const match of view.query ? text.matchAll(queryPattern("gi")) : []) {
    pieces.append(text.slice(done, match.index), element("mark", "", match[0]));
    done = match.index + match[0].length;
  }
  pieces.append(text.slice(done));
  return pieces;
}

// The steps whose own texts hold the query. A history is left out, as it repeats the steps before it.
function matchingSteps() {
  if (!view.query) return [];
  const pattern = queryPattern("i");
  const known = new Map();
  const holds = (place) => {
    if (!known.has(place)) {
      const { label, text } = blockAt(place);
      known.set(place, pattern.test(label) || pattern.test(text));
    }
    return known.get(place);
  };
  const prompted = new Set(); // a system prompt counts where it is first used
  return steps.filter((step) => {
    const head = (step.prompt?.head ?? []).filter((place) => !prompted.has(place) && prompted.add(place));
    const owners = [...[...(step.sections ?? []), ...head].map(sectionAt), ...step.ratings];
    const inLine = [step.name, step.given, step.outcome].some((text) => pattern.test(text ?? ""));
    return inLine || step.id === view.query || owners.some((owner) => owner.blocks.some(holds));
  });
}
