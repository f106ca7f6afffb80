// Writes figures as text, and makes small elements.
// No script of the page parses a string as markup, so no name from a profile can become markup.

const DASH = "\u2013";
const DOT = " \xb7 ";
const NUMBER_FORMAT = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const TIME_UNITS = [
  { nanoseconds: 1e9, name: "s" },
  { nanoseconds: 1e6, name: "ms" },
  { nanoseconds: 1e3, name: "\xb5s" },
  { nanoseconds: 1, name: "ns" },
];
const SIZE_UNITS = [
  { bytes: 2 ** 30, name: "GiB" },
  { bytes: 2 ** 20, name: "MiB" },
  { bytes: 2 ** 10, name: "KiB" },
];
// Control characters, and those that reverse the direction of text.
const UNPRINTABLE = /[\0-\x08\n-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

function byId(id) {
  return document.getElementById(id);
}

// Makes an element. Each child is a string, an element, or a list of those.
function element(tag, properties, ...children) {
  const result = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) result.append(child);
  return result;
}

// Writes unprintable characters as escapes.
function printable(text) {
  return text.replace(UNPRINTABLE, (character) => {
    if (character === "\n") return "\\n";
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

// Writes a whole number, or a dash for NaN, which stands for a count that is not known.
function count(number) {
  return Number.isNaN(number) ? DASH : NUMBER_FORMAT.format(number);
}

// Writes a value as a percentage of the whole.
function share(value, whole) {
  return whole ? `${((100 * value) / whole).toFixed(1)}%` : DASH;
}

function duration(nanoseconds) {
  const unit = TIME_UNITS.find((each) => nanoseconds >= each.nanoseconds);
  if (!unit) return "0";
  const value = nanoseconds / unit.nanoseconds;
  return `${value.toFixed(value < 100 ? 2 : 0)} ${unit.name}`;
}

function byteSize(bytes) {
  const unit = SIZE_UNITS.find((each) => bytes >= each.bytes);
  if (unit) return `${(bytes / unit.bytes).toFixed(1)} ${unit.name}`;
  return bytes ? `${Math.round(bytes)} B` : "0";
}

// Writes a value with its unit. For the unit "s", the value is in nanoseconds.
function amount(value, unit) {
  if (unit === "s") return duration(value);
  if (unit === "bytes") return byteSize(value);
  if (unit === "count") return count(value);
  return `${count(value)} ${printable(unit)}`;
}

// Makes the coloured text for a change, such as "+100 ms / +50.0%".
function changeText(after, before, unit) {
  const delta = after - before;
  if (Number.isNaN(delta)) return element("span", { className: "faint" }, DASH);
  if (delta === 0) return element("span", { className: "faint" }, "0");
  const sign = delta > 0 ? "+" : "-";
  let text = sign + amount(Math.abs(delta), unit);
  if (before) text += ` / ${sign}${share(Math.abs(delta), before)}`;
  return element("span", { className: delta > 0 ? "worse" : "better" }, text);
}

// Makes a small square in the colour of a CSS variable.
function swatch(variable, isStriped) {
  const result = element("span", { className: isStriped ? "swatch striped" : "swatch" });
  result.style.backgroundColor = `var(--${variable})`;
  return result;
}

function frameSwatch(frames, frame) {
  return swatch(frames.colour[frame], frames.timing[frame] !== "measured");
}

// Makes a table row that the reader can choose, with the mouse or with Enter.
function choosableRow(cells, onChoice) {
  const onkeydown = (event) => {
    if (event.key === "Enter") onChoice();
  };
  return element("tr", { tabIndex: 0, onclick: onChoice, onkeydown }, cells);
}

function nameCell(frames, frame) {
  const properties = { className: "text name", title: frames.name[frame] };
  return element("td", properties, frameSwatch(frames, frame), frames.short[frame]);
}

// Makes a cell with a percentage, and a bar of that length behind it.
function barCell(value, whole) {
  const cell = element("td", { className: "bar" }, share(value, whole));
  cell.style.setProperty("--share", `${whole ? (100 * value) / whole : 0}%`);
  return cell;
}

// Returns a frame's file and line, or its module if it has no file.
function placeOf(frames, frame) {
  if (!frames.file[frame]) return frames.module[frame];
  if (!frames.line[frame]) return frames.file[frame];
  return `${frames.file[frame]}:${frames.line[frame]}`;
}
