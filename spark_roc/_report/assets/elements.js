// The page's data, and the making of elements. Users' text only ever becomes a text node.

const DATA = JSON.parse(document.getElementById("data").textContent);

function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (value != null) made.setAttribute(name, value);
  }
  made.append(...children.flat().filter(child => child != null && child !== false));
  return made;
}

// As Python rounds, which wrote the sentences.
const formats = {};
function fixed(value, digits = 4) {
  if (value == null || Number.isNaN(value)) return "-";
  if (value !== 0 && Math.abs(value) < 10 ** -digits) return value.toExponential(1);
  const places = {minimumFractionDigits: digits, maximumFractionDigits: digits};
  return (formats[digits] ??= new Intl.NumberFormat("en-US", {...places, roundingMode: "halfEven"})).format(value);
}
const count = value => (value >= 1000 || Number.isInteger(value) ? fixed(value, 0) : String(+value.toPrecision(4)));
/** As `format_percent` in wording.py. */
function percent(value) {
  if (value == null || Number.isNaN(value)) return "-";
  const nearestEnd = Math.min(Math.abs(value), Math.abs(1 - value)) * 100;
  return `${fixed(value * 100, nearestEnd >= 1 || nearestEnd === 0 ? 1 : Math.min(1 - Math.floor(Math.log10(nearestEnd)), 8))}%`;
}
const capital = text => text[0].toUpperCase() + text.slice(1);
const span = (low, high, digits) => (low == null ? "-" : `${fixed(low, digits)} to ${fixed(high, digits)}`);
const seriesColour = series => (series < DATA.mostDrawn ? `--series${series}` : "--quiet");
const inColourOf = curve => `--series: var(${seriesColour(curve.series)})`;

/** Each column has `title`, `text(row)`, and maybe `kind`: "wide" ones are hidden on a phone, "words" may wrap. */
function table(name, columns, rows) {
  const heads = columns.map(column => element("th", {class: column.kind, scope: "col"}, column.title));
  const body = rows.map(row => tableRow(columns, row));
  return element("table", {class: name}, element("thead", {}, element("tr", {}, heads)), element("tbody", {}, body));
}

function tableRow(columns, row) {
  const cell = (column, at) => element(at ? "td" : "th", {class: column.kind, scope: at ? null : "row"}, column.text(row));
  return element("tr", {}, columns.map(cell));
}

// The reader's choices live in the history entry, so that Back and reload bring back the numbers with the controls.
const CHOICES = {...history.state};
function remember(key, value) {
  if (key) CHOICES[key] = value;
  try {
    history.replaceState(CHOICES, "");
  } catch {
    // A sandboxed frame has no history of its own.
  }
}
addEventListener("hashchange", () => remember());

/** A control that the browser does not fill in by itself, since it would do so without telling the page. */
const control = (tag, attributes, ...children) => element(tag, {autocomplete: "off", ...attributes}, ...children);
const labelled = (text, input, kind) => element("label", {class: kind}, text, input);

/** A list of names whose choice is remembered under `key`. */
function choiceList(key, names, onchange) {
  const list = control("select", {}, names.map(name => element("option", {}, name)));
  list.selectedIndex = CHOICES[key] < names.length ? CHOICES[key] : 0;
  list.addEventListener("change", () => {
    remember(key, list.selectedIndex);
    onchange();
  });
  return list;
}

/** Shows what `render` makes of one of the choices, with a list to pick from if there are several. */
function picker(root, key, label, choices, nameOf, render) {
  const shown = element("div");
  const list = choiceList(key, choices.map(nameOf), show);
  function show() {
    shown.replaceChildren();
    render(shown, choices[list.selectedIndex]);
  }
  if (choices.length > 1) root.append(element("div", {class: "controls"}, labelled(label, list)));
  root.append(shown);
  if (choices.length) show();
}
