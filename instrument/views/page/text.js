// Figures as text, and elements. Nothing here or elsewhere parses a string as markup.
const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) if (child !== null) made.append(child);
  return made;
}

// Control characters and those that turn text around are shown, not obeyed.
const printable = (text) =>
  text.replace(/[\0-\x08\n-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, (character) => {
    if (character === "\n") return "\\n";
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });

const NUMBERS = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SECONDS = [[1e9, "s"], [1e6, "ms"], [1e3, "\xb5s"], [1, "ns"]];
const count = (calls) => (Number.isNaN(calls) ? "\u2013" : NUMBERS.format(calls));
const share = (value, whole) => (whole ? `${((100 * value) / whole).toFixed(1)}%` : "\u2013");

// Times are nanoseconds.
function amount(value, unit) {
  if (unit !== "s") return `${count(value)} ${printable(unit)}`;
  const [scale, name] = SECONDS.find(([least]) => value >= least) ?? [];
  return scale ? `${(value / scale).toFixed(value < 100 * scale ? 2 : 0)} ${name}` : "0";
}

// With no unit, of calls.
function change(after, before, unit) {
  const delta = after - before;
  if (!delta) return element("span", { className: "faint" }, delta === 0 ? "0" : "\u2013");
  const [sign, size] = [delta > 0 ? "+" : "-", Math.abs(delta)];
  const text = sign + (unit ? amount(size, unit) : count(size));
  const className = delta > 0 ? "worse" : "better";
  return element("span", { className }, before ? `${text} / ${sign}${share(size, before)}` : text);
}

function swatch(colour, isStriped) {
  const made = element("span", { className: isStriped ? "swatch striped" : "swatch" });
  made.style.backgroundColor = `var(--${colour})`;
  return made;
}

// A row that stands for a frame.
function frameRow(cells, onChoice) {
  const onkeydown = (event) => event.key === "Enter" && onChoice();
  return element("tr", { tabIndex: 0, onclick: onChoice, onkeydown }, cells);
}

function nameCell(frames, frame) {
  const mark = swatch(frames.family[frame], frames.timing[frame] !== "measured");
  return element("td", { className: "text name", title: frames.name[frame] }, mark, frames.short[frame]);
}

function barCell(value, whole) {
  const cell = element("td", { className: "bar" }, share(value, whole));
  cell.style.setProperty("--share", `${whole ? (100 * value) / whole : 0}%`);
  return cell;
}
