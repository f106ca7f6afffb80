// The flat table. Rows are made as they are scrolled to.
const ROWS_AT_ONCE = 150;

function placeOf(frames, frame, isBrief) {
  const file = isBrief ? frames.file[frame].split("/").pop() : frames.file[frame];
  return file ? file + (frames.line[frame] ? `:${frames.line[frame]}` : "") : frames.module[frame];
}

// Each has a title, a key to sort by, and its cell for a frame.
function tableColumns({ tree, data, scope }) {
  const { frames } = data;
  const [{ rows, whole }, before] = tree.sides;
  const cell = (content, className = "") => element("td", { className }, content);
  const wholeOf = (frame) => whole.get(frames.unit[frame]);
  const part = (metric) => (frame) => rows[metric][frame] / (wholeOf(frame) || 1);
  const callsIn = (side, frame) => (side.isPresent[frame] ? side.calls[frame] : 0);
  const text = (title, key, className = "") => ({
    title, key, isText: true, cell: (frame) => cell(key(frame), `text ${className}`),
  });
  const time = (metric) => [
    { title: metric, key: part(metric), cell: (f) => cell(amount(rows[metric][f], frames.unit[f])) },
    before
      ? {
          title: `${metric} change`,
          key: (f) => Math.abs(rows[metric][f] - before.rows[metric][f]) / (wholeOf(f) || 1),
          cell: (f) => cell(change(rows[metric][f], before.rows[metric][f], frames.unit[f])),
        }
      : { title: `${metric} %`, key: part(metric), cell: (f) => barCell(rows[metric][f], wholeOf(f)) },
  ];
  const calls = { title: "calls", key: (f) => rows.calls[f] || 0, cell: (f) => cell(count(rows.calls[f])) };
  const name = { ...text("name", (f) => frames.short[f]), cell: (f) => nameCell(frames, f) };
  if (!before) {
    const timing = text("timing", (f) => frames.timing[f], "faint");
    return [...time("self"), ...time("total"), calls, timing, name, text("place", (f) => placeOf(frames, f, true), "place")];
  }
  const moreCalls = {
    title: "calls change",
    key: (f) => Math.abs(callsIn(rows, f) - callsIn(before.rows, f)) || 0,
    cell: (f) => cell(change(callsIn(rows, f), callsIn(before.rows, f))),
  };
  return [...time("self"), time("total")[1], moreCalls, name, text("note", (f) => printable(scope.notes?.[f] ?? ""), "note")];
}

function drawTable(state, onChoice) {
  const place = byId("frames");
  const [head, body] = place.firstElementChild.children;
  const all = tableColumns(state);
  const { key } = all.find((column) => column.title === state.order.title);
  const chosen = state.tree.present.filter((frame) => !state.isMatch || state.isMatch[frame]);
  const keys = [];
  for (const frame of chosen) keys[frame] = key(frame);
  const sign = state.order.isAscending ? 1 : -1;
  const fails = (frame) => (state.order.isFirst && state.scope.notes?.[frame]?.startsWith("FAILS") ? 1 : 0);
  chosen.sort((a, b) => fails(b) - fails(a) || sign * (keys[a] < keys[b] ? -1 : keys[a] > keys[b] ? 1 : 0));

  const heading = (column) => {
    const isUsed = column.title === state.order.title;
    const onclick = () => {
      const isAscending = isUsed ? !state.order.isAscending : Boolean(column.isText);
      state.order = { title: column.title, isAscending };
      drawTable(state, onChoice);
    };
    const cell = element("th", { className: column.isText ? "text" : "", onclick });
    cell.append(element("button", { type: "button" }, column.title));
    if (isUsed) cell.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    return cell;
  };
  const row = (frame) => {
    const made = frameRow(all.map((column) => column.cell(frame)), () => onChoice(frame));
    return Object.assign(made, { frame, className: frame === state.frame ? "chosen" : "" });
  };
  const addRows = () => body.append(...chosen.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE).map(row));
  head.replaceChildren(element("tr", {}, all.map(heading)));
  body.replaceChildren();
  addRows();
  place.scrollTop = 0;
  place.onscroll = () => place.scrollTop + 2 * place.clientHeight > place.scrollHeight && addRows();
  return chosen;
}
