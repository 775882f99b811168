// Fills each place that the page has marked with `data-widget`.

const headlines = DATA.curves.filter(curve => curve.isHeadline);
const others = DATA.curves.filter(curve => !curve.isHeadline);
const drawn = headlines.slice(0, DATA.mostDrawn);
const bestFirst = [...headlines.toSorted((one, other) => (other.auc ?? 0) - (one.auc ?? 0)), ...others];
const nameOf = curve => curve.name;

function chartGrid(root, kind = "") {
  return root.appendChild(element("div", {class: `charts ${kind}`}));
}

function addTests(root, test) {
  const has = curve => curve[test];
  const [pinned, rest] = headlines.length > DATA.mostDrawn ? [[], DATA.curves] : [headlines, others];
  addCurveTable(root, rest.filter(has), testColumns(test), pinned.filter(has));
}

const WIDGETS = {
  comparisons: root => addTests(root, "comparison"),
  drift: root => addTests(root, "drift"),
  headlines: root => addCurveTable(root, headlines, SUMMARY_COLUMNS),
  groups: root => addCurveTable(root, others, SUMMARY_COLUMNS),
  members: root => addMembers(root, DATA.curves[root.parentElement.dataset.curve]),
  curves(root) {
    const curves = drawn.filter(curve => curve.points);
    const grid = chartGrid(root);
    for (const kind of ["roc", "precision_recall", "log_roc"]) addCurveChart(grid, kind, curves);
    for (const curve of curves) addScoreChart(grid, curve);
  },
  threshold(root) {
    picker(root, "Curve", bestFirst.filter(curve => curve.points || curve.rules), nameOf, (shown, curve) => {
      shown.append(element("h3", {}, curve.name));
      addThresholds(shown, curve);
    });
  },
  trend(root) {
    const groups = [...new Set(DATA.trend.lines.map(line => line.group))];
    picker(root, "Group", groups, String, (shown, group) => {
      addTrendCharts(chartGrid(shown, "wide-charts"), DATA.trend.lines.filter(line => line.group === group));
    });
  },
  bands(root) {
    picker(root, "Curve", bestFirst.filter(curve => curve.bands), nameOf, (shown, curve) => {
      addBandCharts(chartGrid(shown), drawn.includes(curve) ? drawn.filter(each => each.bands) : [curve]);
      shown.append(element("h3", {}, `Bands: ${curve.name}`));
      addBandTable(shown, curve);
    });
  },
};

for (const card of document.querySelectorAll("[data-curve]")) card.style.cssText = inColourOf(DATA.curves[card.dataset.curve]);
for (const root of document.querySelectorAll("[data-widget]")) WIDGETS[root.dataset.widget](root);

function setPrinting(isOn) {
  document.documentElement.classList.toggle("printing", isOn);
  curveTables.forEach(fill => fill());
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
