// A table of curves that can be searched and sorted, and whose rows open.

const FIRST_ROWS = 20;
const PRINTED_ROWS = 400;
const curveTables = [];
const isPrinting = () => document.documentElement.classList.contains("printing");
const inOrder = new Intl.Collator("en", {numeric: true}).compare;

function range(curve) {
  if (curve.auc == null) return "";
  const bar = curve.low == null ? null : element("i", {style: `left: ${curve.low * 100}%; width: ${(curve.high - curve.low) * 100}%`});
  return element("span", {class: "range", style: inColourOf(curve), "aria-hidden": true}, bar, element("b", {style: `left: ${curve.auc * 100}%`}));
}

const AUC_COLUMN = {title: "AUC", text: curve => fixed(curve.auc), key: curve => curve.auc};
const ROWS_COLUMN = {title: "Rows", kind: "wide", text: curve => count(curve.rows), key: curve => curve.rows};
const SUMMARY_COLUMNS = [
  AUC_COLUMN,
  {title: DATA.interval, kind: "wide", text: curve => span(curve.low, curve.high), key: curve => curve.weakness, isFirst: true},
  {title: "From 0 to 1", kind: "wide", text: range},
  {title: "Verdict", kind: "words", text: curve => curve.verdict, key: curve => curve.verdict},
  ROWS_COLUMN,
  {title: "Positives", kind: "wide", text: curve => count(curve.positives), key: curve => curve.positives},
];

/** For `comparison` or `drift`, which a curve has as its outcome, the difference, its interval, and a p-value or PSI. */
function testColumns(test) {
  const last = test === "drift"
    ? {title: "PSI", text: curve => fixed(curve.drift[4]), key: curve => curve.drift[4]}
    : {title: "p-value", text: curve => curve.comparison[4]};
  // First come the clearest drops, and the least sure wins.
  const doubtful = test === "drift" ? 3 : 2;
  return [
    {...AUC_COLUMN, kind: "wide"},
    {title: "Difference", text: curve => fixed(curve[test][1], 6), key: curve => curve[test][1]},
    {title: DATA.interval, kind: "wide", text: curve => span(curve[test][2], curve[test][3], 6), key: curve => curve[test][doubtful], isFirst: true},
    {title: "Outcome", kind: "words", text: curve => curve[test][0], key: curve => curve[test][0]},
    {...last, kind: "wide"},
    ROWS_COLUMN,
  ];
}

function addMembers(root, curve) {
  if (!curve.members) return;
  const [groups, undefinedGroups, mean, byWeight, byPositives] = curve.members;
  root.append(element("p", {class: "members"}, `Within each “${DATA.within}”, the mean AUC is ${fixed(mean)}: ${fixed(byWeight)} weighted by rows, `
    + `and ${fixed(byPositives)} by positives. Of ${count(groups)}, ${count(undefinedGroups)} have one class only, and are left out.`));
}

function addBandTable(root, curve) {
  const figure = (title, name, kind) => ({title, kind, text: band => fixed(band[name])});
  const bands = bandsOf(curve);
  root.append(table("bands", [
    {title: "Band", text: band => String(band.band)},
    {title: "Threshold", kind: "wide", text: band => band.threshold},
    {title: "Positives", kind: "wide", text: band => count(band.positives)},
    {title: "Negatives", kind: "wide", text: band => count(band.negatives)},
    ...(bands.some(band => band.mean_score != null) ? [figure("Mean score", "mean_score")] : []),
    figure("Share positive", "positive_rate"),
    figure("Lift", "lift"),
    figure("Rows so far", "alert_rate", "wide"),
    figure("Gains", "tpr"),
  ], bands));
}

/** All figures are said again here, since a phone hides some columns. */
function addDetails(root, curve) {
  const interval = curve.low == null ? "" : ` (${DATA.interval} ${span(curve.low, curve.high)})`;
  root.append(element("p", {}, `AUC ${fixed(curve.auc)}${interval}, ${curve.verdict}. ${count(curve.rows)} rows: `
    + `${count(curve.positives)} positive, ${count(curve.negatives)} negative.`));
  for (const [test, other, last] of [["comparison", "baseline", "p-value"], ["drift", "reference", "PSI"]]) {
    if (!curve[test]) continue;
    const [outcome, difference, low, high, more] = curve[test];
    root.append(element("p", {}, `Against the ${other}: ${outcome}. The difference is ${fixed(difference, 6)} `
      + `(${DATA.interval} ${span(low, high, 6)}), and the ${last} ${test === "drift" ? fixed(more) : more}.`));
  }
  addMembers(root, curve);
  addThresholds(root, curve);
  if (curve.calibration) root.append(element("p", {}, `The calibration ratio is ${fixed(curve.calibration[0])}, and the ECE ${fixed(curve.calibration[1])}.`));
  if (curve.bands) addBandTable(root, curve);
}

/** A word that is a whole part of some name matches only so: "OO" finds carrier=OO, and not all of "boosted". */
function matching(curves, text) {
  return text.toLowerCase().split(/\s+/).filter(Boolean).reduce((kept, word) => {
    const whole = kept.filter(curve => curve.name.toLowerCase().split(/, |=/).includes(word));
    return whole.length ? whole : kept.filter(curve => curve.name.toLowerCase().includes(word));
  }, curves);
}

/** `pinned` curves stay on top, however the rest are sorted. */
function addCurveTable(root, curves, figures, pinned = []) {
  const opened = new Map();
  const opener = curve => element("button", {"aria-expanded": opened.has(curve), onclick: event => toggle(curve, event.target)}, curve.name);
  const columns = [{title: "Name", text: opener, key: curve => curve.name}, ...figures];
  let sorted = {by: columns.find(column => column.isFirst), sign: 1};
  let most = FIRST_ROWS;

  const search = element("input", {type: "search", oninput: () => fill()});
  const heads = columns.map(column => element("th", {class: column.kind, scope: "col", "data-title": column.key && column.title},
    column.key ? element("button", {onclick: () => sortBy(column)}, column.title) : column.title));
  const body = element("tbody");
  const status = element("span", {class: "quiet", role: "status"});
  const more = element("button", {class: "more", onclick: () => showMore()}, "Show more");

  function toggle(curve, button) {
    if (opened.has(curve)) {
      opened.get(curve).remove();
      opened.delete(curve);
    } else {
      const cell = element("td", {colspan: columns.length});
      opened.set(curve, element("tr", {class: "opened", style: inColourOf(curve)}, cell));
      button.closest("tr").after(opened.get(curve));
      addDetails(cell, curve);
    }
    button.setAttribute("aria-expanded", opened.has(curve));
  }
  function showMore() {
    const firstNew = most;
    most *= 5;
    fill();
    body.querySelectorAll(":scope > tr > th > button")[firstNew].focus();
  }
  function sortBy(column) {
    sorted = {by: column, sign: sorted.by === column ? -sorted.sign : 1};
    fill();
  }
  function compare(one, other) {
    const [a, b] = [sorted.by.key(one), sorted.by.key(other)];
    // An AUC from too few rows is mostly luck, so it never leads a ranking.
    const isLast = curve => sorted.by.key(curve) == null || (/AUC|Difference|CI/.test(sorted.by.title) && curve.weakness == null);
    return isLast(one) - isLast(other) || sorted.sign * (typeof a === "string" ? inOrder(a, b) : a - b) || 0;
  }
  function fill() {
    const found = matching([...pinned, ...curves.toSorted(compare)], search.value);
    const shown = found.slice(0, isPrinting() ? Math.max(most, PRINTED_ROWS) : most);
    for (const curve of opened.keys()) if (!shown.includes(curve)) opened.delete(curve);
    body.replaceChildren(...shown.flatMap(curve => [tableRow(columns, curve), opened.get(curve) ?? []].flat()));
    heads.forEach((head, at) => head.setAttribute("aria-sort", columns[at] !== sorted.by ? "none" : sorted.sign > 0 ? "ascending" : "descending"));
    const total = pinned.length + curves.length;
    status.textContent = shown.length === total ? "" : `Showing ${count(shown.length)} of ${count(found.length)}${found.length < total ? ` found for “${search.value}”` : ""}. `;
    more.hidden = shown.length === found.length;
  }

  if (curves.length > 5) root.append(element("div", {class: "controls"}, element("label", {}, "Find", search)));
  root.append(element("table", {class: "curves"}, element("thead", {}, element("tr", {}, heads)), body), element("p", {}, status, more));
  curveTables.push(fill);
  fill();
}
