// Fills each place that the page has marked with `data-widget`.

const headlines = DATA.curves.filter(curve => curve.isHeadline);
const others = DATA.curves.filter(curve => !curve.isHeadline);
for (const curve of DATA.curves) curve.aucDrift = curve.drift?.[1];
const drawn = headlines.slice(0, DATA.mostDrawn);
const bestFirst = [...headlines.toSorted((one, other) => (other.auc ?? 0) - (one.auc ?? 0)), ...others];
const nameOf = curve => curve.name;

function chartGrid(root, kind = "") {
  return root.appendChild(element("div", {class: `charts ${kind}`}));
}

const SUMMARY = ["auc", "interval", ...(others.some(curve => curve.gaps) ? ["gap"] : ["range", "verdict"]), "drift", "psi", "gates", "rows", "dropped"];

const WIDGETS = {
  failures(root) {
    const rows = DATA.failures.map(([name, gate, outcome, reason]) => ({name, gate: DATA.gates[gate].name, outcome, reason}));
    const words = (title, name, kind = "") => ({title, kind: `words ${kind}`, text: row => row[name], key: row => row[name]});
    const failed = DATA.gates.filter(gate => rows.some(row => row.gate === gate.name));
    const filters = failed.length > 1 ? failed.map(gate => [gate.name, row => row.gate === gate.name]) : [];
    if (DATA.trend) addFailureChart(chartGrid(root, "wide-charts"));
    addSearchTable(root, "failures", rows, [words("Gate", "gate"), words("Outcome", "outcome", "wide"), words("Reason", "reason")], {filters});
  },
  comparisons(root) {
    const curves = (headlines.length > DATA.mostDrawn ? DATA.curves : others).filter(curve => curve.comparison);
    addCurveTable(root, "comparisons", curves, ["auc", "difference", "differenceInterval", "outcome", "gates", "rows"], ["difference"]);
  },
  headlines: root => addCurveTable(root, "headlines", headlines, SUMMARY, ["interval", "auc"]),
  // Over time, the latest day is a headline, and must be found among the others too.
  groups: root => addCurveTable(root, "groups", DATA.trend?.isTag ? DATA.curves : others, SUMMARY, ["gap", "interval", "auc"]),
  members: root => addMembers(root, DATA.curves[root.parentElement.dataset.curve]),
  curves(root) {
    const curves = drawn.filter(curve => curve.points);
    const grid = chartGrid(root);
    for (const kind of ["roc", "precision_recall", "log_roc"]) addCurveChart(grid, kind, curves);
    for (const curve of curves) addScoreChart(grid, curve);
  },
  threshold(root) {
    picker(root, "threshold", "For", bestFirst.filter(curve => curve.points || curve.rules), nameOf, (shown, curve) => {
      shown.append(element("h3", {}, curve.name));
      addThresholds(shown, curve, "question");
    });
  },
  trend(root) {
    const {figures, leading, lines} = DATA.trend;
    const positions = figures.map((_, at) => at);
    const isFixed = at => at < leading || figures[at].metric === "rows";
    picker(root, "trend-group", "Group", [...new Set(lines.map(line => line.group))], String, (shown, group) => {
      const addFigure = (place, at) => addTrendChart(chartGrid(place, "wide-charts"), lines.filter(line => line.group === group), at);
      for (const at of positions.filter(isFixed)) addFigure(shown, at);
      picker(shown, "trend-figure", "Another figure", positions.filter(at => !isFixed(at)), at => figures[at].title, addFigure);
    });
  },
  bands(root) {
    picker(root, "bands", "For", bestFirst.filter(curve => curve.bands), nameOf, (shown, curve) => {
      shown.append(element("h3", {}, curve.name), element("p", {class: "answer"}, curve.bandsSaid));
      addCalibration(shown, curve);
      addBandCharts(chartGrid(shown), drawn.includes(curve) ? drawn.filter(each => each.bands) : [curve]);
      addBandTable(shown, curve);
    });
  },
};

for (const card of document.querySelectorAll("[data-curve]")) card.style.cssText = inColourOf(DATA.curves[card.dataset.curve]);
for (const root of document.querySelectorAll("[data-widget]")) WIDGETS[root.dataset.widget](root);

function setPrinting(isOn) {
  document.documentElement.classList.toggle("printing", isOn);
  redrawCharts();
}
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(false));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redrawCharts);

// A phone's height changes as it scrolls, which is no reason to draw again.
let width = innerWidth;
addEventListener("resize", () => {
  if (width !== innerWidth) redrawCharts();
  width = innerWidth;
});
