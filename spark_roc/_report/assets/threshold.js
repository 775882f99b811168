// Reading the counts at a threshold. Every point here is a true one; nothing is interpolated.

function asPoint(curve, [score, tp, fp, threshold = score]) {
  const {positives, negatives} = curve;
  return {
    score: Number(score),
    threshold: threshold == null ? null : Number(threshold),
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

/** In the order of the sweep. */
function pointsOf(curve) {
  if (!curve.swept) {
    const distinct = new Map(curve.points.map(point => [`${point[1]} ${point[2]}`, asPoint(curve, point)]));
    curve.swept = [...distinct.values()].sort((one, other) => one.tp - other.tp || one.fp - other.fp);
  }
  return curve.swept;
}

const thresholdText = point => (point.tp + point.fp === 0 ? "none" : String(point.threshold));

/** As in _metrics/rates.py, which the browser cannot run. */
function wilson(hits, total) {
  const z = DATA.z;
  if (z == null || !(total > 0)) return "-";
  const margin = z * Math.sqrt((hits * (total - hits)) / total + (z * z) / 4);
  const end = side => (hits + (z * z) / 2 + side * margin) / (total + z * z);
  return `${percent(hits === 0 ? 0 : end(-1))} to ${percent(hits === total ? 1 : end(1))}`;
}

const RATES = [
  ["tpr", "Recall", "of the positives are flagged", at => wilson(at.tp, at.tp + at.fn)],
  ["fpr", "False positive rate", "of the negatives are flagged", at => wilson(at.fp, at.fp + at.tn)],
  ["precision", "Precision", "of the flagged are positive", at => wilson(at.tp, at.tp + at.fp)],
  ["alert_rate", "Alert rate", `of the ${DATA.unit} ${DATA.unit === "weight" ? "is" : "are"} flagged`, () => "-"],
];
const UNITS = {fpr: "false positive rate", alert_rate: "alert rate", threshold: "threshold"};

/** The answer repeats the question, since a printed page has no controls. */
function reading(curve, point, question, doubt, threshold = point.threshold) {
  const flagged = point.tp + point.fp;
  const action = flagged ? `flag scores ${curve.isLower ? "<=" : ">="} ${threshold}.` : "flag nothing.";
  return [
    element("p", {class: "answer"}, question ? `${question}, ${action}` : capital(action)),
    doubt && element("p", {class: "caution note"}, doubt),
    flagged > 0 && flagged < DATA.fewRows ? element("p", {class: "caution"}, `It flags only ${count(flagged)}, too few to trust the precision.`) : "",
    table("confusion", [
      {title: capital(DATA.unit), text: row => row[0]},
      {title: "Flagged", text: row => count(row[1])},
      {title: "Not flagged", text: row => count(row[2])},
    ], [["Positive", point.tp, point.fn], ["Negative", point.fp, point.tn]]),
    table("rates", [
      {title: "Rate", text: rate => [rate[1], element("div", {class: "quiet"}, rate[2])]},
      {title: "Value", text: rate => percent(point[rate[0]])},
      ...(DATA.z == null ? [] : [{title: DATA.interval, text: rate => rate[3](point)}]),
    ], RATES),
  ];
}

/** The position of the point that a question picks, and a caution if the exact answer may lie between two points. */
function pickPoint(curve, by, value) {
  const points = pointsOf(curve);
  const isRule = DATA.questions.some(([name, number]) => name === by && number === value);
  const asScore = curve.isFloat32 ? Math.fround : Number;
  const flags = (threshold, score) => (curve.isLower ? asScore(score) <= asScore(threshold) : asScore(score) >= asScore(threshold));
  const last = points.findLastIndex(point => (by === "threshold" ? point.tp + point.fp === 0 || flags(value, point.score) : point[by] <= value));
  const at = by === "threshold" ? last : points.findIndex(point => point.tp === points[last].tp);
  const [own, next] = [points[last], points[last + 1]];
  const isExact = by === "threshold" ? isRule || (own.threshold != null && flags(own.threshold, value)) : (isRule && (curve.isHeadline || !DATA.isShared)) || next?.tp === own.tp;
  if (!next || isExact) return [at, ""];
  return [at, `This is approximate: the page holds ${count(points.length)} thresholds, and shows the nearest stricter one. `
    + `The exact recall is from ${percent(own.tpr)} to ${percent(next.tpr)}, and the false positive rate at most ${percent(next.fpr)}.`];
}

/** The question is remembered under `key`, and stays when the curve changes. */
function addThresholdTool(root, curve, key) {
  const points = pointsOf(curve);
  const [firstUnit, firstValue] = DATA.questions[0] ?? ["fpr", 0.1];
  const asked = CHOICES.question ?? [firstUnit, firstUnit === "threshold" ? String(firstValue) : `${+(firstValue * 100).toPrecision(12)}%`];
  const by = control("select", {onchange: slid}, Object.entries(UNITS).map(([value, name]) => element("option", {value}, name)));
  const value = control("input", {type: "text", size: 14, oninput: typed});
  const slider = control("input", {type: "range", min: 0, max: points.length - 1, oninput: slid});
  const shown = element("div", {"aria-live": "polite"});
  const both = element("div", {class: "reading"}, shown);

  function show(at, ...said) {
    slider.value = at;
    slider.setAttribute("aria-valuetext", `threshold ${thresholdText(points[at])}`);
    shown.replaceChildren(...reading(curve, points[at], ...said));
    charts.get(both.querySelector("[data-chart]"))?.();
  }
  /** Also when the unit changes: the point stays, and its value is given in the new unit. */
  function slid() {
    const point = points[slider.value];
    value.value = by.value === "threshold" ? point.threshold ?? "" : `${+(Math.ceil(point[by.value] * 1e8 - 1e-6) / 1e6).toFixed(6)}%`;
    if (key) remember(key, [by.value, value.value]);
    show(+slider.value, "", "");
  }
  function typed(event) {
    const text = value.value.trim();
    const number = text === "" ? NaN : Number(text.replace(/\s*%$/, "e-2"));
    if (key && event) remember(key, [by.value, value.value]);
    if (by.value === "threshold" ? Number.isNaN(number) : !(number >= 0 && number <= 1)) {
      shown.replaceChildren(element("p", {}, by.value === "threshold" ? "Type a number, such as 0.5." : "Type a rate, such as 0.01 or 1%."));
      return;
    }
    const question = by.value === "threshold" ? `At the threshold ${number}` : `For ${by.value === "fpr" ? "a" : "an"} ${UNITS[by.value]} of at most ${+(number * 100).toPrecision(12)}%`;
    const [at, doubt] = pickPoint(curve, by.value, number);
    if (by.value === "threshold" && !doubt) show(at, "", "", number);
    else show(at, question, doubt);
  }

  [by.value, value.value] = asked;
  root.append(element("div", {class: "controls"}, labelled("Choose by", by), labelled("Value", value), labelled("Or slide", slider, "grows")), both);
  typed();
  addCurveChart(both, "roc", [curve], () => points[slider.value]);
}

function addThresholds(root, curve, key) {
  const columns = DATA.ruleColumns.map((title, at) => ({title, kind: at > 1 ? "wraps" : null, text: cells => cells[at]}));
  if (curve.rules) root.append(element("div", {class: "rules scrolls", tabindex: 0}, table(null, columns, curve.rules)));
  if (curve.points) addThresholdTool(root, curve, key);
}
