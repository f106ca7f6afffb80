// The flame graph. The library gets only the boxes that can be seen, anew after each zoom.
const ROW_HEIGHT = 20;
const NARROWEST_BOX = 1.5;
const MOST_ROWS = 300;
const MOST_BOXES = 4000;
const MOST_ROWS_ABOVE = 12;

function striped(colour) {
  const patterns = byId("patterns");
  const id = `stripes-${colour.replace(/\W/g, "")}`;
  if (!byId(id)) {
    const pattern = library.select(patterns).append("pattern").attr("id", id);
    pattern.attr("width", 7).attr("height", 7).attr("patternUnits", "userSpaceOnUse");
    pattern.attr("patternTransform", "rotate(45)");
    pattern.append("rect").attr("width", 7).attr("height", 7).style("fill", colour);
    const stripe = pattern.append("rect").attr("width", 2.5).attr("height", 7);
    stripe.style("fill", "var(--stripe)").style("opacity", 0.28);
  }
  return `url(#${id})`;
}

// Deeper with the change against the box's own size. For calls, against its calls.
function colourOfChange({ tree, metric }, node) {
  const [after, before] = tree.sides.map((side) => side.nodes);
  const scale = metric === "calls" ? "calls" : "total";
  const part = (after[metric][node] - before[metric][node]) / Math.max(after[scale][node], before[scale][node]);
  const depth = 10 * Math.round(10 * Math.min(1.5 * Math.abs(part || 0), 1));
  return `color-mix(in srgb, var(--${part > 0 ? "grew" : "shrank"}) ${depth}%, var(--same))`;
}

function fillOf(state, node) {
  const { frames, isDiff } = state.data;
  const frame = state.tree.frame[node];
  if (frame < 0) return "var(--same)";
  if (state.isMatch && !state.isMatch[frame]) return "var(--dimmed)";
  const colour = isDiff ? colourOfChange(state, node) : `var(--${frames.family[frame]})`;
  return frames.timing[frame] === "measured" ? colour : striped(colour);
}

function describeNode({ tree, data, widths, unit }, node) {
  const frame = tree.frame[node];
  if (frame < 0) return `all: ${amount(widths[0], unit)}`;
  const figures = ({ nodes, whole }) => {
    const own = data.frames.unit[frame];
    const total = `${amount(nodes.total[node], own)} (${share(nodes.total[node], whole.get(own))})`;
    const calls = Number.isNaN(nodes.calls[node]) ? "" : `, ${count(nodes.calls[node])} calls`;
    return `total ${total}, self ${amount(nodes.self[node], own)}${calls}`;
  };
  const text = tree.sides.map(figures).reverse().join("  \u2192  ");
  return `${data.frames.short[frame]}: ${text}, ${data.frames.timing[frame]}`;
}

function visibleBoxes({ tree, widths, zoom, data }, width) {
  const box = (node, value) => {
    const name = data.frames.short[tree.frame[node]] || (node ? " " : "all");
    return { node, name, value, children: [] };
  };
  let top = box(zoom, widths[zoom]);
  const least = (NARROWEST_BOX * widths[zoom]) / width;
  let [rows, boxes] = [0, 0];
  for (let level = [top]; level.length && rows < MOST_ROWS && boxes < MOST_BOXES; ) {
    [rows, boxes] = [rows + 1, boxes + level.length];
    const isLast = rows === MOST_ROWS || boxes >= MOST_BOXES;
    level = isLast ? [] : level.flatMap((parent) => {
      const wide = tree.children(parent.node).filter((child) => widths[child] > least);
      wide.sort((a, b) => widths[b] - widths[a]);
      return (parent.children = wide.map((child) => box(child, widths[child])));
    });
  }
  for (let [node, above] = [zoom, 0]; node; above++, rows++) {
    node = above < MOST_ROWS_ABOVE ? tree.parent[node] : 0;
    top = { ...box(node, top.value), isAbove: true, children: [top] };
  }
  return { top, rows };
}

function paintFlame(state) {
  const frameOf = (box) => state.tree.frame[box.data.node];
  const boxes = library.select("#flame").selectAll("g");
  boxes.classed("above", (box) => box.data.isAbove);
  boxes.classed("chosen", (box) => frameOf(box) === state.frame);
  boxes.classed("dimmed", (box) => Boolean(state.isMatch) && !state.isMatch[frameOf(box)]);
  boxes.select("rect").style("fill", (box) => fillOf(state, box.data.node));
}

function drawFlame(state, onZoom) {
  const place = byId("flame");
  const { top, rows } = visibleBoxes(state, place.clientWidth);
  place.replaceChildren();
  if (!top.value) {
    place.append(element("p", { className: "faint" }, "No time was recorded here."));
    return;
  }
  const chart = library
    .flamegraph()
    .width(place.clientWidth)
    .height(rows * ROW_HEIGHT)
    .cellHeight(ROW_HEIGHT)
    .inverted(true)
    .transitionDuration(0)
    .setLabelHandler((box) => describeNode(state, box.data.node))
    .onHover((box) => (byId("status").textContent = describeNode(state, box.data.node)))
    .onClick((box) => onZoom(box.data.node));
  library.select(place).datum(top).call(chart);
  for (const box of place.querySelectorAll("g")) {
    box.firstChild.setAttribute("width", box.getAttribute("width")); // or it would grow from nothing
  }
  paintFlame(state);
}
