// Starts the page. It holds the page's state, and connects the controls that change it.

const SEARCH_DELAY_MS = 80;
const METRIC_PREFIX = "metric:"; // tells a metric from a unit of time, in the list that has both
const COMPARISON_LEGEND = { shrank: "less", same: "same", grew: "more" };

// What the reader has chosen, and what follows from that. The other scripts draw from it.
const state = {
  data: null, // all that Python wrote: see data.py
  scope: null, // the chosen set of threads
  tree: null, // the scope's Tree
  metric: null, // the metric that the page is drawn by, or null for time
  unit: "s", // the unit of the flame graph's widths
  frames: null, // the frames' columns, with the units of that metric
  after: null, // the Figures of the profile, which in a comparison is the later one
  before: undefined, // the Figures of the earlier profile, in a comparison
  drawn: null, // whichever of those two gives the widths
  widths: null, // by node
  colouring: "self", // the change that the colours of a comparison show
  presentFrames: [], // the frames that have figures
  zoom: ROOT, // the node that fills the graph's width
  frame: undefined, // the frame that the panel is about
  isMatch: null, // by frame, whether the search matches it, or null without a search
  order: null, // the table's: see firstOrder()
};

function drawHeader({ title, facts, warnings, isComparison }) {
  document.title = `${printable(title)} ${DASH} ${isComparison ? "comparison" : "profile"}`;
  byId("title").textContent = printable(title);
  byId("facts").textContent = facts.map(printable).join(DOT);
  for (const warning of warnings) byId("warnings").append(element("li", {}, printable(warning)));
}

function drawLegend({ data, frames }) {
  const legend = byId("legend");
  legend.replaceChildren();
  const usedColours = new Set(frames.colour);
  const labels = data.isComparison ? COMPARISON_LEGEND : data.legend;
  for (const [variable, label] of Object.entries(labels)) {
    if (data.isComparison || usedColours.has(variable)) {
      legend.append(element("span", {}, swatch(variable, false), label));
    }
  }
  const timings = new Set(frames.timing);
  timings.delete("measured");
  if (timings.size) {
    legend.append(element("span", {}, swatch("striped-key", true), [...timings].join(" or ")));
  }
}

function fillScopes({ scopes }) {
  const list = byId("scope");
  const groups = new Map([["", list]]);
  scopes.forEach(({ group, name }, index) => {
    if (!groups.has(group)) {
      groups.set(group, element("optgroup", { label: group }));
      list.append(groups.get(group));
    }
    groups.get(group).append(element("option", { value: index }, printable(name)));
  });
  list.hidden = scopes.length < 2;
}

// Offers time, then time in each other unit, then each metric.
function fillUnitsAndMetrics({ frames, metrics, firstMetric }) {
  const list = byId("unit");
  const units = new Set(frames.unit);
  if (units.delete("s")) list.append(element("option", { value: "s" }, "time"));
  for (const unit of units) list.append(element("option", { value: unit }, unit));
  for (const { name, help } of metrics) {
    const selected = name === firstMetric;
    const properties = { value: METRIC_PREFIX + name, title: printable(help), selected };
    list.append(element("option", properties, name));
  }
  list.hidden = list.options.length < 2;
}

function showHint() {
  const widths = state.metric ? state.metric.name : "time";
  byId("status").textContent =
    `Click a box to zoom in, and one above it to zoom out. Widths are total ${widths}.`;
}

function chooseFrame(frame) {
  state.frame = frame;
  paintFlame(state);
  markChosenRow(state);
  drawPanel(state, chooseFrame);
}

function zoomTo(node) {
  state.zoom = node;
  byId("reset").disabled = node === ROOT;
  drawFlame(state, (clicked) => {
    zoomTo(clicked);
    if (clicked !== ROOT) chooseFrame(state.tree.frame[clicked]);
  });
}

function framesContaining(text) {
  const { name, short } = state.frames;
  const contains = (_, frame) =>
    name[frame].toLowerCase().includes(text) || short[frame].toLowerCase().includes(text);
  return Uint8Array.from(name, contains);
}

// Narrows the table to the frames that match the search box, and returns those in order.
function search() {
  const text = byId("search").value.trim().toLowerCase();
  state.isMatch = text ? framesContaining(text) : null;
  const found = drawTable(state, chooseFrame);
  let summary = "";
  if (text) {
    const width = state.tree.matchedWidth(state.widths, state.isMatch);
    const noun = found.length === 1 ? "frame" : "frames";
    summary = `${count(found.length)} ${noun}, ${share(width, state.widths[ROOT])} of the whole`;
  }
  byId("matches").textContent = summary;
  paintFlame(state);
  return found;
}

// Brings the state up to date with the lists at the top of the page.
function readControls() {
  const data = state.data;
  const scope = data.scopes[byId("scope").value];
  if (scope !== state.scope) {
    state.scope = scope;
    state.tree = new Tree(data, scope);
    state.zoom = ROOT;
  }
  const choice = byId("unit").value;
  state.metric = data.metrics.find(({ name }) => METRIC_PREFIX + name === choice) ?? null;
  state.unit = state.metric ? state.metric.unit : choice;
  state.frames = framesFor(data.frames, state.metric);
  state.colouring = byId("colouring").value;

  const sides = state.tree.sides.map((side) => side.figures(state.metric));
  [state.after, state.before] = sides;
  state.drawn = sides[Number(byId("side").value)];
  state.widths = state.drawn.widths(state.unit);
  const isPresent = (frame) => sides.some((figures) => figures.hasFrame[frame]);
  state.presentFrames = [...data.frames.name.keys()].filter(isPresent);
}

function drawAll() {
  readControls();
  drawLegend(state);
  showHint();
  zoomTo(state.widths[state.zoom] ? state.zoom : ROOT);
  const found = search();
  chooseFrame(state.presentFrames.includes(state.frame) ? state.frame : found[0]);
}

function onKey(event) {
  if (event.target === byId("search")) return;
  if (event.key === "Escape") {
    zoomTo(ROOT);
  } else if (event.key === "/") {
    event.preventDefault();
    byId("search").focus();
  }
}

function connectControls() {
  for (const id of ["scope", "unit", "side", "colouring"]) byId(id).onchange = drawAll;
  let searchTimer;
  byId("search").oninput = () => {
    clearTimeout(searchTimer);
    searchTimer = setTimeout(search, SEARCH_DELAY_MS);
  };
  byId("reset").onclick = () => zoomTo(ROOT);
  byId("flame").onmouseleave = showHint;
  window.onresize = () => zoomTo(state.zoom);
  document.onkeydown = onKey;
}

function setUpTheme() {
  const attributes = document.documentElement.dataset;
  attributes.theme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  byId("theme").onclick = () => {
    attributes.theme = attributes.theme === "dark" ? "light" : "dark";
  };
}

function start(data) {
  state.data = data;
  state.order = firstOrder(data);
  drawHeader(data);
  fillScopes(data);
  fillUnitsAndMetrics(data);
  byId("side").hidden = !data.isComparison;
  byId("colouring").hidden = !data.isComparison;
  connectControls();
  drawAll();
}

setUpTheme();
unpack(byId("data").textContent).then(start);
