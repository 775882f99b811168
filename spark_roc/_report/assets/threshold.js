// Reading the counts at a threshold. Every point here is a true one; nothing is interpolated.

function asPoint(curve, [threshold, tp, fp]) {
  const {positives, negatives} = curve;
  return {
    threshold: typeof threshold === "string" ? Number(threshold.replace("inf", "Infinity")) : threshold,
    tp,
    fp,
    fn: Math.max(0, positives - tp),
    tn: Math.max(0, negatives - fp),
    tpr: tp / positives,
    fpr: fp / negatives,
    precision: tp / (tp + fp),
    alert_rate: (tp + fp) / (positives + negatives),
  };
}

/** In the order of the sweep. The rules' points are among them, so that typing a rule gives the rule's counts. */
function pointsOf(curve) {
  if (!curve.swept) {
    const stored = [...curve.points, ...(curve.rules ?? []).filter(point => point?.length)];
    const distinct = new Map(stored.map(point => [point[0], asPoint(curve, point)]));
    curve.swept = [...distinct.values()].sort((one, other) => one.tp - other.tp || one.fp - other.fp);
  }
  return curve.swept;
}

const thresholdText = point => (point.tp + point.fp === 0 ? "none" : String(point.threshold));

const flagText = (curve, point) => (point.tp + point.fp ? `Flag scores ${curve.isLower ? "≤" : "≥"} ${point.threshold}.` : "Flag nothing.");

/** As in _metrics/rates.py, which the browser cannot run. */
function wilson(hits, total) {
  const z = DATA.z;
  if (z == null || !(total > 0)) return [];
  const margin = z * Math.sqrt((hits * (total - hits)) / total + (z * z) / 4);
  const end = side => (hits + (z * z) / 2 + side * margin) / (total + z * z);
  return [hits === 0 ? 0 : end(-1), hits === total ? 1 : end(1)];
}

const RATES = [
  ["tpr", "True positive rate", "of the positives are flagged", at => wilson(at.tp, at.tp + at.fn)],
  ["fpr", "False positive rate", "of the negatives are flagged", at => wilson(at.fp, at.fp + at.tn)],
  ["precision", "Precision", "of the flagged are positive", at => wilson(at.tp, at.tp + at.fp)],
  ["alert_rate", "Alert rate", "of all rows are flagged", () => []],
];
const isScarce = point => point.tp + point.fp > 0 && point.tp + point.fp < DATA.fewRows;

function reading(curve, point) {
  const flagged = point.tp + point.fp;
  const counts = [["Positive", point.tp, point.fn], ["Negative", point.fp, point.tn]];
  return [
    element("p", {class: "answer"}, flagText(curve, point)),
    table("confusion", [
      {title: "Rows", text: row => row[0]},
      {title: "Flagged", text: row => count(row[1])},
      {title: "Not flagged", text: row => count(row[2])},
    ], counts),
    table("rates", [
      {title: "Rate", text: rate => [rate[1], element("div", {class: "quiet"}, rate[2])]},
      {title: "Value", text: rate => fixed(point[rate[0]])},
      {title: DATA.interval, text: rate => span(...rate[3](point))},
    ], RATES),
    isScarce(point) ? element("p", {class: "caution"}, `It flags only ${count(flagged)}, too few to trust the precision.`) : "",
    DATA.z == null ? element("p", {class: "quiet"}, "These rates have no intervals here, since the rows are clustered or weighted. See the table operating_points.") : "",
  ];
}

/** The position of the point that a typed value picks, and what to say if it is not the very point. */
function picked(curve, by, value) {
  const points = pointsOf(curve);
  if (by === "threshold") {
    const cut = curve.isFloat32 ? Math.fround(value) : value;
    const flags = point => point.tp + point.fp === 0 || (curve.isLower ? point.threshold <= cut : point.threshold >= cut);
    const at = points.findLastIndex(flags);
    const next = points[at + 1];
    if (points[at].threshold === cut || !next) return [at, ""];
    return [at, `This is the nearest stricter threshold that the page holds. At exactly ${value}, from ${count(points[at].tp)} to `
      + `${count(next.tp)} positives and from ${count(points[at].fp)} to ${count(next.fp)} negatives are flagged.`];
  }
  const most = points.findLast(point => point[by] <= value).tp;
  return [points.findIndex(point => point.tp === most), `This is the best of the ${count(points.length)} thresholds that the page holds.`];
}

function addThresholdTool(root, curve) {
  const points = pointsOf(curve);
  const by = element("select", {onchange: () => typed()},
    [["threshold", "threshold"], ["fpr", "false positive rate"], ["alert_rate", "alert rate"]].map(([value, name]) => element("option", {value}, name)));
  const value = element("input", {type: "text", size: 20, oninput: () => typed()});
  const slider = element("input", {type: "range", min: 0, max: points.length - 1, oninput: () => slid()});
  const shown = element("div", {"aria-live": "polite"});
  const both = element("div", {class: "reading"}, shown);

  function show(at, note) {
    slider.value = at;
    slider.setAttribute("aria-valuetext", `threshold ${thresholdText(points[at])}`);
    shown.replaceChildren(...reading(curve, points[at]), element("p", {class: "quiet note"}, note));
    charts.get(both.querySelector("[data-chart]"))?.();
  }
  function slid() {
    const point = points[slider.value];
    value.value = by.value === "threshold" ? point.threshold ?? "" : +point[by.value].toPrecision(4);
    show(+slider.value, "");
  }
  function typed() {
    const text = value.value.trim();
    const number = text === "" ? NaN : Number(text.replace(/\s*%$/, "e-2"));
    if (by.value === "threshold" ? !Number.isNaN(number) : number >= 0 && number <= 1) show(...picked(curve, by.value, number));
    else shown.replaceChildren(element("p", {}, by.value === "threshold" ? "Type a number, such as 0.5." : "Type a rate from 0 to 1, such as 0.01 or 1%."));
  }

  const controls = [element("label", {}, "Choose by", by), element("label", {}, "Value", value), element("label", {class: "grows"}, "Or slide", slider)];
  root.append(element("div", {class: "controls"}, controls), both);
  const gaps = points.map(point => point.tpr - point.fpr);
  const first = curve.rules?.find(point => point?.length);
  slider.value = first ? points.findIndex(point => point.threshold === asPoint(curve, first).threshold) : gaps.indexOf(Math.max(...gaps));
  slid();
  addCurveChart(both, "roc", [curve], () => points[slider.value]);
}

function addRules(root, curve) {
  const rules = curve.rules.flatMap((point, at) => (point ? [{at, point: point.length ? asPoint(curve, point) : null}] : []));
  const figure = (title, kind, text) => ({title, kind, text: ({point}) => (point ? text(point) : "-")});
  const caveat = point => (isScarce(point) ? " Caution: it flags too few to trust." : "");
  const meaning = ({at, point}) => `${DATA.rules[at]}: ${DATA.ruleMeanings[at]} `
    + (point ? flagText(curve, point) + caveat(point) : "No threshold meets this rule.");
  root.append(element("div", {class: "rules"}, table(null, [
    {title: "Rule", text: ({at}) => DATA.rules[at]},
    figure("Positives flagged", "wide", point => count(point.tp)),
    figure("Negatives flagged", "wide", point => count(point.fp)),
    ...RATES.map(([name, title]) => figure(title, name === "alert_rate" ? "wide" : null, point => fixed(point[name]))),
  ], rules), rules.map(rule => element("p", {class: "quiet"}, meaning(rule)))));
}

function addThresholds(root, curve) {
  if (curve.points) addThresholdTool(root, curve);
  if (curve.rules) addRules(root, curve);
}
