// The page's state, and the controls that change it.
const FAMILIES = { function: "C and C++", library: "library", halide: "Halide", dsp: "DSP", operator: "operator", pass: "pass", other: "waiting, other" };
const HINT = "Click a box to zoom in, and one above it to zoom out. Widths are total time.";
const SEARCH_DELAY = 80;

function drawHeader({ title, facts, warnings, frames, isDiff }) {
  document.title = `${printable(title)} \u2013 ${isDiff ? "comparison" : "profile"}`;
  byId("title").textContent = printable(title);
  byId("facts").textContent = facts.map(printable).join(" \xb7 ");
  for (const warning of warnings) byId("warnings").append(element("li", {}, printable(warning)));
  const families = new Set(frames.family);
  const keys = isDiff
    ? [["shrank", "less"], ["same", "same"], ["grew", "more"]]
    : Object.entries(FAMILIES).filter(([family]) => families.has(family));
  const key = ([colour, name], isStriped) => element("span", {}, swatch(colour, isStriped), name);
  byId("legend").append(...keys.map((each) => key(each, false)));
  const unmeasured = [...new Set(frames.timing)].filter((timing) => timing !== "measured");
  if (unmeasured.length) byId("legend").append(key(["other", unmeasured.join(" or ")], true));
}

function fillChoices({ scopes, frames, isDiff }) {
  const groups = new Map([["", byId("scope")]]);
  scopes.forEach(({ group, name }, value) => {
    if (!groups.has(group)) groups.set(group, byId("scope").appendChild(element("optgroup", { label: group })));
    groups.get(group).append(element("option", { value }, printable(name)));
  });
  const units = [...new Set(frames.unit)].sort((a, b) => (b === "s") - (a === "s"));
  byId("unit").append(...units.map((value) => element("option", { value }, value === "s" ? "time" : value)));
  byId("scope").hidden = scopes.length < 2;
  byId("unit").hidden = units.length < 2;
  byId("side").hidden = byId("metric").hidden = !isDiff;
}

function start(data) {
  const order = { title: data.isDiff ? "self change" : "self", isAscending: false, isFirst: true };
  const state = { data, order, zoom: 0, isMatch: null };

  function choose(frame) {
    state.frame = frame;
    paintFlame(state);
    for (const row of byId("frames").querySelector("tbody").rows) row.classList.toggle("chosen", row.frame === frame);
    drawPanel(state, choose);
  }

  function zoomTo(node) {
    state.zoom = node;
    byId("reset").disabled = !node;
    drawFlame(state, zoomAndChoose);
  }

  function zoomAndChoose(node) {
    zoomTo(node);
    if (node) choose(state.tree.frame[node]);
  }

  function search() {
    const words = byId("search").value.trim().toLowerCase();
    const has = (name, frame) => name.toLowerCase().includes(words) || data.frames.short[frame].toLowerCase().includes(words);
    state.isMatch = words ? Uint8Array.from(data.frames.name, has) : null;
    const found = drawTable(state, choose);
    const part = words && share(state.tree.matched(state.widths, state.isMatch), state.widths[0]);
    byId("matches").textContent = words && `${count(found.length)} ${found.length === 1 ? "frame" : "frames"}, ${part} of the whole`;
    paintFlame(state);
    return found;
  }

  function drawAll() {
    const scope = data.scopes[byId("scope").value];
    if (scope !== state.scope) Object.assign(state, { scope, tree: new Tree(data, scope), zoom: 0 });
    Object.assign(state, { unit: byId("unit").value, side: Number(byId("side").value), metric: byId("metric").value });
    state.widths = state.tree.widths(state.side, state.unit);
    zoomTo(state.widths[state.zoom] ? state.zoom : 0);
    const found = search();
    choose(state.tree.present.includes(state.frame) ? state.frame : found[0]);
  }

  drawHeader(data);
  fillChoices(data);
  for (const id of ["scope", "unit", "side", "metric"]) byId(id).onchange = drawAll;
  let timer;
  byId("search").oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(search, SEARCH_DELAY);
  };
  byId("reset").onclick = () => zoomTo(0);
  byId("flame").onmouseleave = () => (byId("status").textContent = HINT);
  byId("status").textContent = HINT;
  window.onresize = () => zoomTo(state.zoom);
  document.onkeydown = (event) => {
    if (event.target === byId("search")) return;
    if (event.key === "Escape") zoomTo(0);
    if (event.key !== "/") return;
    event.preventDefault();
    byId("search").focus();
  };
  drawAll();
}

const theme = document.documentElement.dataset;
theme.theme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
byId("theme").onclick = () => (theme.theme = theme.theme === "dark" ? "light" : "dark");
unpack(byId("data").textContent).then(start);
