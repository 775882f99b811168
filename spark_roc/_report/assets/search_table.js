// A long table that can be searched, filtered and sorted. Every row is in the page, so that the browser's Find sees it.

const PRINTED_ROWS = 400;
const inOrder = new Intl.Collator("en", {numeric: true}).compare;

/** A word that is a whole part of some name matches only so: "OO" finds carrier=OO, and not all of "boosted". */
function matching(rows, text) {
  return text.toLowerCase().split(/\s+/).filter(Boolean).reduce((kept, word) => {
    const whole = kept.filter(row => row.name.toLowerCase().split(/, |=/).includes(word));
    return whole.length ? whole : kept.filter(row => row.name.toLowerCase().includes(word));
  }, rows);
}

/**
 * Each row has a `name`. Columns are as for `table`, and may have a `key(row)` to sort by, which is null for a row that
 * comes last either way. `filters` are pairs of a name and a test. `open(cell, row)` fills in a row's details.
 */
function addSearchTable(root, id, rows, figures, {filters = [], open, classOf} = {}) {
  const opener = row => element("button", {"aria-expanded": false, tabindex: -1, onclick: event => toggle(row, event.target)}, row.name);
  const columns = [{title: "Name", text: open ? opener : row => row.name, key: row => row.name}, ...figures];
  const lines = new Map(rows.map(row => [row, [tableRow(columns, row)]]));
  for (const [row, [line]] of lines) line.className = classOf?.(row) ?? "";
  let [title, sign] = CHOICES[`${id}-sort`] ?? [null, 1];
  let position = columns.indexOf(columns.find(column => column.title === title) ?? columns.find(column => column.isFirst) ?? columns[0]);

  const search = control("input", {type: "search", value: CHOICES[`${id}-find`], oninput: () => remember(`${id}-find`, search.value) ?? fill()});
  const tests = [["all", () => true], ...filters.filter(([, test]) => rows.some(test))];
  const filter = choiceList(`${id}-filter`, tests.map(([name]) => name), fill);
  const sorter = choiceList(null, columns.filter(column => column.key).map(column => column.title), () => sortBy(columns.findIndex(column => column.title === sorter.value)));
  const heads = columns.map((column, at) => element("th", {class: column.kind, scope: "col", "data-title": column.key && column.title},
    column.key ? element("button", {onclick: () => sortBy(at)}, column.title) : column.title));
  const body = element("tbody", {onkeydown: step});
  const whole = element("table", {class: "curves"}, element("thead", {}, element("tr", {}, heads)), body);
  const status = element("p", {class: "quiet", role: "status"});

  function toggle(row, button) {
    const own = lines.get(row);
    if (own.length > 1) own.pop().remove();
    else {
      const cell = element("td", {colspan: columns.length});
      own.push(element("tr", {class: "opened", style: inColourOf(row)}, cell));
      own[0].after(own[1]);
      open(cell, row);
    }
    button.setAttribute("aria-expanded", own.length > 1);
  }
  /** One stop for Tab, and the arrow keys between rows, since there may be thousands. */
  function step(event) {
    const buttons = [...body.querySelectorAll(":scope > tr > th > button")];
    const next = buttons.includes(event.target) && buttons[buttons.indexOf(event.target) + {ArrowDown: 1, ArrowUp: -1}[event.key]];
    if (!next) return;
    event.preventDefault();
    next.focus();
  }
  function sortBy(at) {
    [position, sign] = [at, at === position ? -sign : 1];
    remember(`${id}-sort`, [columns[position].title, sign]);
    fill();
  }
  function compare(one, other) {
    const [a, b] = [one, other].map(columns[position].key);
    return (a == null) - (b == null) || sign * (typeof a === "string" ? inOrder(a, b) : a - b) || 0;
  }
  function fill() {
    const [name, test] = tests[filter.selectedIndex];
    const found = matching(rows.filter(test).toSorted(compare), search.value);
    body.replaceChildren(...found.flatMap(row => lines.get(row)));
    found.forEach((row, at) => {
      const [line] = lines.get(row);
      line.classList.toggle("unprinted", at >= PRINTED_ROWS);
      line.querySelector("button")?.setAttribute("tabindex", at ? -1 : 0);
      [...line.children].forEach((cell, own) => cell.classList.toggle("sorted", own === position));
    });
    heads.forEach((head, at) => head.classList.toggle("sorted", at === position));
    heads.forEach((head, at) => head.setAttribute("aria-sort", at !== position ? "none" : sign > 0 ? "ascending" : "descending"));
    sorter.value = columns[position].title;
    const narrowed = [filter.selectedIndex ? name : "", search.value && `“${search.value}”`].filter(Boolean).join(", ");
    status.replaceChildren(narrowed ? `${count(found.length)} of ${count(rows.length)}: ${narrowed}.` : rows.length > 10 ? `${count(rows.length)} in all.` : "",
      element("span", {class: "printed"}, found.length > PRINTED_ROWS ? ` The first ${PRINTED_ROWS} are printed.` : ""));
  }

  const controls = [labelled("Find", search), tests.length > 1 && labelled("Show", filter), labelled("Sort by", sorter, "narrow")];
  if (rows.length > 5 || tests.length > 1) root.append(element("div", {class: "controls"}, controls));
  root.append(element("div", {class: "scrolls long", tabindex: open ? null : 0}, whole), status);
  fill();
}
