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

/** Shows what `render` makes of one of the choices, with a list to pick from if there are several. */
function picker(root, label, choices, nameOf, render) {
  const shown = element("div");
  const show = at => {
    shown.replaceChildren();
    render(shown, choices[at]);
  };
  if (choices.length > 1) {
    const options = choices.map(choice => element("option", {}, nameOf(choice)));
    const list = element("select", {onchange: () => show(list.selectedIndex)}, options);
    root.append(element("div", {class: "controls"}, element("label", {}, label, list)));
  }
  root.append(shown);
  show(0);
}
