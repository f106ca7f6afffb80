// All about the chosen frame: its figures, what its module knows, callers, callees and source.
const MOST_NEIGHBOURS = 50;
const MOST_SECTION_ROWS = 1000;
const COMMON_FIGURES = ["self", "total", "calls", "timing"]; // which every frame shows already

const figureList = (pairs) =>
  element("dl", {}, pairs.map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value))));

function listing(lines, isChosen, first) {
  const digits = String(first + lines.length).length;
  const line = (text, at) => {
    const number = first ? element("span", { className: "faint" }, `${String(first + at).padStart(digits)}  `) : null;
    return element("div", { className: isChosen(text, at) ? "chosen" : "" }, number, printable(text) || " ");
  };
  return element("pre", {}, lines.map(line));
}

function figuresOf({ tree, data }, frame) {
  const unit = data.frames.unit[frame];
  const [{ rows, whole }, before] = tree.sides;
  const time = (metric) => [metric, `${amount(rows[metric][frame], unit)} (${share(rows[metric][frame], whole.get(unit))})`];
  const pairs = [time("self"), time("total"), ["calls", count(rows.calls[frame])]];
  if (before) {
    const grown = (metric) => [`${metric} change`, change(rows[metric][frame], before.rows[metric][frame], unit)];
    pairs.push(grown("self"), grown("total"));
  } else if (rows.calls[frame] > 1) {
    pairs.push(["a call", amount(rows.total[frame] / rows.calls[frame], unit)]);
  }
  return figureList(pairs);
}

function neighbourParts(state, title, edges, unitOf, onChoice) {
  if (!edges.length) return [];
  const { frames } = state.data;
  const total = state.tree.sides[state.side].rows.total[state.frame];
  const row = (edge) => {
    const unit = unitOf(edge);
    const cells = [amount(edge.total, unit), count(edge.calls)].map((text) => element("td", {}, text));
    const bar = barCell(edge.total, unit === frames.unit[state.frame] ? total : 0);
    return frameRow([cells[0], bar, cells[1], nameCell(frames, edge.frame)], () => onChoice(edge.frame));
  };
  const heading = element("tr", {}, ["time", "share", "calls", ""].map((text) => element("th", {}, text)));
  const more = edges.length - MOST_NEIGHBOURS;
  return [
    element("h3", {}, title + (more > 0 ? ` (and ${count(more)} more)` : "")),
    element("table", { id: title.toLowerCase() }, heading, edges.slice(0, MOST_NEIGHBOURS).map(row)),
  ];
}

// One row is shown as a list of figures, and one column as a listing that marks `name`.
function sectionParts({ title, heading, textColumns }, rows, name) {
  const isListing = heading.length === 1;
  const caption = title || (isListing ? heading[0] : "");
  const parts = caption ? [element("h3", {}, printable(caption))] : [];
  if (isListing) {
    const names = (text) => text.split(/[\s:(\[<]+/).some((word) => word === name);
    return [...parts, listing(rows.map(([text]) => text), names)];
  }
  if (rows.length === 1) {
    const pairs = heading.map((key, column) => [key, printable(rows[0][column])]);
    return [...parts, figureList(pairs.filter(([key, value]) => key && value && value !== name && !(name && COMMON_FIGURES.includes(key))))];
  }
  const line = (tag) => (cells) =>
    element("tr", {}, cells.map((text, at) => element(tag, { className: at < cells.length - textColumns ? "" : "text" }, printable(text))));
  const table = element("table", {}, line("th")(heading), rows.slice(0, MOST_SECTION_ROWS).map(line("td")));
  return rows.length ? [...parts, element("div", { className: "wide" }, table)] : parts;
}

function moduleParts({ data, frame }) {
  const name = data.frames.name[frame];
  const own = data.sections.flatMap((section) => {
    const rows = section.rows.filter((_, at) => section.rowFrames[at]?.includes(frame));
    return rows.length ? sectionParts(section, rows, name) : [];
  });
  const around = data.sections.filter((section) => section.about.includes(frame));
  return [...own, ...around.flatMap((section) => sectionParts(section, section.rows, name))];
}

function sourceParts({ data, frame }) {
  const [first, lines] = data.sources?.[frame] ?? [];
  if (!lines) return [];
  const source = listing(lines, (_, at) => first + at === data.frames.line[frame], first);
  return [element("h3", {}, "Source"), Object.assign(source, { id: "source" })];
}

function allSections({ data }) {
  if (!data.sections.length) return [];
  const folder = element("details", {}, element("summary", {}, "All of the modules' tables"));
  const fill = () => folder.append(...data.sections.flatMap((section) => sectionParts(section, section.rows)));
  folder.addEventListener("toggle", fill, { once: true });
  return [folder];
}

function drawPanel(state, onChoice) {
  const { frame, tree, data } = state;
  const { frames } = data;
  const panel = byId("panel");
  panel.scrollTop = 0;
  if (frame === undefined) return panel.replaceChildren(...allSections(state));
  const [callers, callees] = tree.neighbours(frame, state.side);
  const facts = new Set([frames.kind[frame], frames.module[frame], placeOf(frames, frame), frames.timing[frame], printable(state.scope.notes?.[frame] ?? "")]);
  panel.replaceChildren(
    element("h2", {}, swatch(frames.family[frame], frames.timing[frame] !== "measured"), frames.name[frame]),
    element("p", { className: "faint" }, [...facts].filter(Boolean).join(" \xb7 ")),
    figuresOf(state, frame),
    ...moduleParts(state),
    ...neighbourParts(state, "Callers", callers, () => frames.unit[frame], onChoice),
    ...neighbourParts(state, "Callees", callees, (edge) => frames.unit[edge.frame], onChoice),
    ...sourceParts(state),
    ...allSections(state),
  );
}
