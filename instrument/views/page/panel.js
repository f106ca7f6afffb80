// Draws the panel for the chosen frame: its figures, what its module knows about it, its callers
// and callees, and its source. main.js describes the `state` that these functions take.
//
// Each function whose name ends in "Parts" returns a list of elements, which may be empty.

const MOST_NEIGHBOURS = 50;
const MOST_SECTION_ROWS = 1000;
const COMMON_FIGURES = ["self", "total", "calls", "timing"]; // the panel shows these for any frame
const WORD_BOUNDARY = /[\s:(\[<]+/;

// Makes a list of figures, each of which is {name, value}.
function figureList(figures) {
  const items = figures.map(({ name, value }) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, value)),
  );
  return element("dl", {}, items);
}

// Makes a block of lines, and marks those for which isMarked(text, index) is true.
// The lines are numbered if `firstLine` is given.
function listing(lines, isMarked, firstLine) {
  const block = element("pre", {});
  lines.forEach((text, index) => {
    const line = element("div", { className: isMarked(text, index) ? "chosen" : "" });
    if (firstLine) {
      const digits = String(firstLine + lines.length).length;
      const number = String(firstLine + index).padStart(digits);
      line.append(element("span", { className: "faint" }, `${number}  `));
    }
    line.append(printable(text) || " ");
    block.append(line);
  });
  return block;
}

function amountAndShare(figures, part, frame) {
  const value = figures.rows[part][frame];
  return `${amount(value, figures.units[frame])} (${share(value, figures.wholeFor(frame))})`;
}

function mainFigures({ after, before, frame }) {
  const { rows } = after;
  const unit = after.units[frame];
  const figures = [
    { name: "self", value: amountAndShare(after, "self", frame) },
    { name: "total", value: amountAndShare(after, "total", frame) },
    { name: "calls", value: count(rows.calls[frame]) },
  ];
  if (before) {
    for (const part of ["self", "total"]) {
      const value = changeText(rows[part][frame], before.rows[part][frame], unit);
      figures.push({ name: `${part} change`, value });
    }
  } else if (rows.calls[frame] > 1) {
    figures.push({ name: "a call", value: amount(rows.total[frame] / rows.calls[frame], unit) });
  }
  return figureList(figures);
}

// Shows the metrics that the frame has, apart from the one that the whole page is drawn by.
function metricParts({ data, tree, frame, metric: chosenMetric }) {
  const list = [];
  for (const metric of data.metrics) {
    const figures = tree.sides[0].figures(metric);
    if (metric === chosenMetric || !figures.hasFrame[frame]) continue;
    for (const part of ["self", "total"]) {
      list.push({ name: `${part} ${metric.name}`, value: amountAndShare(figures, part, frame) });
    }
  }
  return list.length ? [figureList(list)] : [];
}

// Makes the table of callers or callees. unitOf(edge) gives the unit of an edge's total.
function neighbourParts(state, title, edges, unitOf, onChoice) {
  if (!edges.length) return [];
  const { frames, frame } = state;
  const headings = [state.metric?.name ?? "time", "share", "calls", ""];
  const headingRow = element("tr", {}, headings.map((text) => element("th", {}, text)));
  const table = element("table", { id: title.toLowerCase() }, headingRow);
  for (const edge of edges.slice(0, MOST_NEIGHBOURS)) {
    const unit = unitOf(edge);
    const whole = unit === frames.unit[frame] ? state.drawn.rows.total[frame] : 0;
    const cells = [
      plainCell(amount(edge.total, unit)),
      barCell(edge.total, whole),
      plainCell(count(edge.calls)),
      nameCell(frames, edge.frame),
    ];
    table.append(choosableRow(cells, () => onChoice(edge.frame)));
  }
  const leftOut = edges.length - MOST_NEIGHBOURS;
  const caption = leftOut > 0 ? `${title} (and ${count(leftOut)} more)` : title;
  return [element("h3", {}, caption), table];
}

// Shows one row of a module's table as figures, without what the panel says of the frame anyway.
function rowAsFigures(section, row, frameName) {
  const figures = [];
  section.heading.forEach((name, column) => {
    const value = printable(row[column]);
    const isRepeated = frameName && (value === frameName || COMMON_FIGURES.includes(name));
    if (name && value && !isRepeated) figures.push({ name, value });
  });
  return figureList(figures);
}

function sectionTable(section, rows) {
  const firstTextColumn = section.heading.length - section.textColumns;
  const tableRow = (tag, texts) => {
    const cells = texts.map((text, column) =>
      element(tag, { className: column < firstTextColumn ? "" : "text" }, printable(text)),
    );
    return element("tr", {}, cells);
  };
  const body = rows.slice(0, MOST_SECTION_ROWS).map((row) => tableRow("td", row));
  const table = element("table", {}, tableRow("th", section.heading), body);
  return element("div", { className: "wide" }, table);
}

// Shows some rows of a module's table. A table with one column is a listing, in which the lines
// that mention `frameName` are marked.
function sectionParts(section, rows, frameName) {
  const isListing = section.heading.length === 1;
  const caption = section.title || (isListing ? section.heading[0] : "");
  const parts = [];
  if (caption) parts.push(element("h3", {}, printable(caption)));
  if (isListing) {
    const mentionsFrame = (text) => text.split(WORD_BOUNDARY).includes(frameName);
    parts.push(listing(rows.flat(), mentionsFrame));
  } else if (rows.length === 1) {
    parts.push(rowAsFigures(section, rows[0], frameName));
  } else if (rows.length) {
    parts.push(sectionTable(section, rows));
  }
  return parts;
}

// Shows the frame's own rows in the modules' tables, and then the whole tables that are about it.
function moduleParts({ data, frames, frame }) {
  const name = frames.name[frame];
  const parts = [];
  for (const section of data.sections) {
    const rows = section.rows.filter((_, index) => section.rowFrames[index]?.includes(frame));
    if (rows.length) parts.push(...sectionParts(section, rows, name));
  }
  for (const section of data.sections) {
    if (section.about.includes(frame)) parts.push(...sectionParts(section, section.rows, name));
  }
  return parts;
}

function sourceParts({ data, frames, frame }) {
  const excerpt = data.sources?.[frame];
  if (!excerpt) return [];
  const isFramesLine = (_, index) => excerpt.firstLine + index === frames.line[frame];
  const source = listing(excerpt.lines, isFramesLine, excerpt.firstLine);
  source.id = "source";
  return [element("h3", {}, "Source"), source];
}

// Offers all tables of all modules. They are made only when the reader opens them.
function allSectionsParts({ data }) {
  if (!data.sections.length) return [];
  const details = element("details", {}, element("summary", {}, "All of the modules' tables"));
  const fill = () => {
    for (const section of data.sections) details.append(...sectionParts(section, section.rows));
  };
  details.addEventListener("toggle", fill, { once: true });
  return [details];
}

function titleParts({ frames, frame, scope }) {
  const facts = new Set([
    frames.kind[frame],
    frames.module[frame],
    placeOf(frames, frame),
    frames.timing[frame],
    printable(scope.notes?.[frame] ?? ""),
  ]);
  facts.delete("");
  return [
    element("h2", {}, frameSwatch(frames, frame), frames.name[frame]),
    element("p", { className: "faint" }, [...facts].join(DOT)),
  ];
}

// Draws the panel. `onChoice` is called with a caller or a callee that the reader chooses.
function drawPanel(state, onChoice) {
  const { frame, frames } = state;
  const panel = byId("panel");
  panel.scrollTop = 0;
  if (frame === undefined) {
    panel.replaceChildren(...allSectionsParts(state));
    return;
  }
  const { callers, callees } = state.drawn.neighbours(frame);
  panel.replaceChildren(
    ...titleParts(state),
    mainFigures(state),
    ...metricParts(state),
    ...moduleParts(state),
    ...neighbourParts(state, "Callers", callers, () => frames.unit[frame], onChoice),
    ...neighbourParts(state, "Callees", callees, (edge) => frames.unit[edge.frame], onChoice),
    ...sourceParts(state),
    ...allSectionsParts(state),
  );
}
