// The tables of groups, days and classes, and what opens under each of their rows.

function range(curve) {
  if (curve.auc == null) return "";
  const bar = curve.low == null ? null : element("i", {style: `left: ${curve.low * 100}%; width: ${(curve.high - curve.low) * 100}%`});
  return element("span", {class: "range", style: inColourOf(curve), "aria-hidden": true}, bar, element("b", {style: `left: ${curve.auc * 100}%`}));
}

const isWeak = curve => curve.gaps?.[0] === "significantly lower";
// An AUC from too few rows is mostly luck, so it never leads a ranking.
const ifJudged = key => curve => (curve.weakness == null ? null : key(curve));
const signed = value => (value > 0 ? "+" : "") + fixed(value);

// Each is shown if some curve has what it `needs`.
const COLUMNS = {
  auc: {needs: "auc", title: "AUC", text: curve => fixed(curve.auc), key: ifJudged(curve => curve.auc)},
  interval: {needs: "low", title: DATA.interval, kind: "wide", text: curve => span(curve.low, curve.high), key: curve => curve.weakness},
  range: {needs: "auc", title: "From 0 to 1", kind: "wide", text: range},
  verdict: {needs: "verdict", title: "Finding", kind: "words wide", text: curve => curve.verdict, key: curve => curve.verdict},
  gap: {
    needs: "gaps", title: "Against overall", kind: "words wide",
    text: curve => (curve.gaps ? `${signed(curve.gaps[1])}, ${{"no significant difference": "may be chance"}[curve.gaps[0]] ?? curve.gaps[0]}` : curve.auc == null ? curve.verdict : "-"),
    key: curve => (curve.gaps && curve.gaps[0] !== "not tested" ? curve.gaps[1] - isWeak(curve) : null),
  },
  drift: {needs: "aucDrift", title: "AUC against reference", kind: "wide", text: curve => signed(curve.drift?.[1]), key: ifJudged(curve => curve.drift?.[1])},
  psi: {needs: "psi", title: "PSI", kind: "wide", text: curve => fixed(curve.psi), key: curve => curve.psi},
  gates: {needs: "gates", title: "Gates", kind: "words gate wide", text: curve => curve.gates ?? "-", key: curve => (curve.failed ? 0 : 1)},
  rows: {needs: "rows", title: "Rows", text: curve => count(curve.rows), key: curve => curve.rows},
  dropped: {needs: "dropped", title: "Dropped", kind: "wide", text: curve => (curve.dropped > 0.1 ? element("b", {}, `⚠ ${percent(curve.dropped)}`) : percent(curve.dropped ?? 0)), key: curve => -(curve.dropped ?? 0)},
  difference: {needs: "comparison", title: "Against baseline", text: curve => signed(curve.comparison[1]), key: ifJudged(curve => curve.comparison[1])},
  differenceInterval: {needs: "comparison", title: DATA.interval, kind: "wide", text: curve => span(curve.comparison[2], curve.comparison[3])},
  outcome: {needs: "comparison", title: "Finding", kind: "words", text: curve => curve.comparison[0], key: curve => curve.comparison[0]},
};
const CURVE_FILTERS = [
  ["failed a gate", curve => curve.failed],
  ["significantly below overall", isWeak],
  ["over 10% dropped", curve => curve.dropped > 0.1],
  ["no labels", curve => curve.verdict === "no labels"],
];

/** The table starts sorted by the first of `order` that it has. */
function addCurveTable(root, id, curves, names, order) {
  const shown = names.filter(name => curves.some(curve => curve[COLUMNS[name].needs] != null));
  const first = order.find(name => shown.includes(name));
  const columns = shown.map(name => ({...COLUMNS[name], isFirst: name === first}));
  const classOf = curve => [curve.failed && "failed", shown.includes("gap") && isWeak(curve) && "weak"].filter(Boolean).join(" ");
  if (curves.length) addSearchTable(root, id, curves, columns, {filters: CURVE_FILTERS, open: addDetails, classOf});
}

function addMembers(root, curve) {
  if (!curve.members) return;
  const [groups, undefinedGroups, mean, byWeight, byPositives] = curve.members;
  root.append(element("p", {class: "members"}, `The mean AUC within each “${DATA.within}” is ${fixed(mean)} (${fixed(byWeight)} weighted by size, `
    + `${fixed(byPositives)} by positives). That covers ${count(groups - undefinedGroups)} values of “${DATA.within}”. `
    + `Another ${count(undefinedGroups)} have only one class, and so no AUC.`));
}

function addCalibration(root, curve) {
  if (!curve.calibration) return;
  const [ratio, ece, brier, logLoss, entropy] = curve.calibration;
  const rate = curve.positives / (curve.positives + curve.negatives);
  const guess = value => (entropy == null ? "" : `; always guessing the base rate would give ${fixed(value)}`);
  const figures = [
    ["Calibration ratio", ratio, "predicted positives over actual positives; 1 is right"],
    ["ECE", ece, "expected calibration error: lower is better"],
    ["Brier score", brier, `lower is better${guess(rate * (1 - rate))}`],
    ["Log loss", logLoss, `lower is better${guess(-rate * Math.log(rate) - (1 - rate) * Math.log(1 - rate))}`],
    ["Normalized entropy", entropy, "log loss over that of the base rate; below 1 is better than guessing"],
  ];
  const entry = ([name, value, meaning]) => element("div", {}, element("dt", {}, name), element("dd", {}, element("b", {}, fixed(value)), " ", element("span", {class: "quiet"}, meaning)));
  root.append(element("dl", {class: "figures calibration"}, figures.filter(([, value]) => value != null).map(entry)));
}

function addBandTable(root, curve) {
  const bands = bandsOf(curve);
  const columns = [
    ["Band", "band", String],
    [curve.isLower ? "Scores up to" : "Scores from", "threshold", String, "wide"],
    [`Share of the ${DATA.unit}`, "share", percent, curve.positives == null ? null : "wide"],
    ["Predicted positive", "mean_score", percent],
    ["Actually positive", "positive_rate", percent],
    ["Lift in the band", "lift", value => fixed(value, 2), "wide"],
    ["Cumulative lift", "cumulative_lift", value => fixed(value, 2)],
    ["Alert rate", "alert_rate", percent, curve.positives == null ? null : "wide"],
    ["Recall", "tpr", percent],
  ].filter(([, name]) => bands.some(band => band[name] != null));
  root.append(table("bands", columns.map(([title, name, format, kind]) => ({title, kind, text: band => (band[name] == null ? "-" : format(band[name]))})), bands));
}

/** All figures are said again here, since a phone hides some columns. */
function addDetails(root, curve) {
  const say = text => root.append(element("p", {}, text));
  const interval = (low, high) => (low == null ? "" : ` (${DATA.interval} ${span(low, high)})`);
  say(curve.auc == null ? `There is no AUC: ${curve.verdict}.` : `AUC ${fixed(curve.auc)}${interval(curve.low, curve.high)}: ${curve.verdict}.`);
  const classes = curve.positives == null ? "" : ` ${DATA.unit === "rows" ? "Of them" : `By ${DATA.unit}`}, ${count(curve.positives)} are positive and ${count(curve.negatives)} negative.`;
  say(`${count(curve.rows)} rows count${curve.dropped ? `, after ${percent(curve.dropped)} were dropped` : ""}.${classes}`);
  for (const [test, other, name] of [["gaps", "overall AUC", "q"], ["comparison", "baseline", "p"], ["drift", "reference", "p"]]) {
    const [finding, difference, low, high, chance] = curve[test] ?? [];
    if (difference != null) say(`Against the ${other}: ${signed(difference)}${interval(low, high)}, ${finding}${chance === "-" ? "" : ` (${name}-value ${chance})`}.`);
  }
  if (curve.psi != null) say(`The PSI against the reference is ${fixed(curve.psi)}.`);
  if (curve.failed) say(`It failed a gate on: ${curve.failed}.`);
  addMembers(root, curve);
  addThresholds(root, curve);
  addCalibration(root, curve);
  if (curve.bands) addBandTable(root, curve);
}
