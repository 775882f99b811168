// Any figure over time, with its interval, its reference, its gates' limits and the times at which a gate failed.

const SMOOTHED = 7;

/** The mean of each value and those before it. */
function smooth(values) {
  return values.map((own, at) => {
    const window = values.slice(Math.max(0, at - SMOOTHED + 1), at + 1).filter(value => value != null);
    return own == null || window.length < SMOOTHED / 2 ? null : window.reduce((sum, value) => sum + value) / window.length;
  });
}

/** Where a gate's limit lies at each time. Null for a gate that has no place on this chart. */
function placeLimit([gate, limit], line, own) {
  const sign = {max_drop: -1, max_rise: 1}[gate];
  if (sign) return own.reference?.map(reference => (reference == null ? null : reference + sign * limit));
  return gate === "require_better" ? null : line.at.map(() => limit);
}

function traceLine(line, figure, own, isAlone) {
  const format = figure.isRate ? percent : figure.metric === "rows" ? count : fixed;
  const value = own.value ?? line.at.map(() => null);
  const isLong = line.at.length > 4 * SMOOTHED;
  const ink = isAlone ? {color: colour("--ink")} : {};
  const plain = (name, y, style) => ({x: line.at, y, name: label(isAlone ? name : `${line.name}, ${name}`), mode: "lines", connectgaps: true, hoverinfo: "skip", line: lineOf(line, style)});
  const interval = at => (own.low?.[at] == null ? "" : ` (${format(own.low[at])} to ${format(own.high[at])})`);
  const text = line.at.map((time, at) => `${time}<br>${value[at] == null ? "no value" : format(value[at])}${interval(at)}`);
  const traces = [{
    x: line.at, y: value, text, name: label(line.name), hovertemplate: HOVER, opacity: isLong ? 0.55 : 1,
    mode: "lines+markers", marker: {size: isLong ? 3 : 6}, line: lineOf(line, {width: isLong ? 0.7 : 1.5}),
  }];
  if (isLong) traces.push({...plain(`mean of ${SMOOTHED}`, smooth(value), {width: 2.5}), connectgaps: false});
  if (own.reference) traces.push(plain("reference", own.reference, {dash: "dash", width: 1.5, ...ink}));
  for (const y of figure.limits.map(limit => placeLimit(limit, line, own)).filter(Boolean)) {
    traces.push({...plain("gate limit", y, {dash: "dot", color: colour("--failed")}), meta: "limit"});
  }
  if (own.fails.length) {
    // A time that could not be judged has no value, and is marked at the foot of the chart.
    const foot = Math.min(...[...value, ...(own.reference ?? [])].filter(each => each != null), 1);
    const [x, y, said] = [line.at, value.map(each => each ?? foot), text].map(all => own.fails.map(at => all[at]));
    const marker = {symbol: "x-thin", size: 8, line: {width: 2, color: isAlone ? colour("--failed") : lineOf(line).color}};
    traces.push({x, y, text: said, marker, meta: "failed", name: label(isAlone ? "gate failed" : `${line.name}, gate failed`), mode: "markers", hovertemplate: HOVER});
  }
  if (own.low) {
    const known = line.at.map((_, at) => at).filter(at => own.low[at] != null);
    const around = [...known, ...known.toReversed()];
    const y = around.map((at, step) => own[step < known.length ? "low" : "high"][at]);
    const fillcolor = colour(seriesColour(line.series));
    traces.push({x: around.map(at => line.at[at]), y, fill: "toself", fillcolor, opacity: 0.12, mode: "none", showlegend: false, hoverinfo: "skip"});
  }
  return traces;
}

/** A grey band behind each stretch of times that has no labels. */
function shadeUnlabelled(line) {
  const stretches = [];
  line.at.forEach((time, at) => {
    if (!line.unlabelled.includes(time)) return;
    if (stretches.at(-1)?.x1 === line.at[at - 1] && at) stretches.at(-1).x1 = time;
    else stretches.push({x0: time, x1: time});
  });
  const style = {type: "rect", yref: "paper", y0: 0, y1: 1, layer: "below", fillcolor: colour("--rule"), line: {color: colour("--rule"), width: 6}};
  return line.unlabelled.length === line.at.length ? [] : stretches.map(stretch => ({...style, ...stretch}));
}

function addTrendChart(root, lines, position) {
  const figure = DATA.trend.figures[position];
  const title = `${figure.title}${lines[0].group && `: ${lines[0].group}`}`;
  const isShaded = shadeUnlabelled(lines[0]).length > 0;
  addChart(root, `trend-${figure.metric}`, {title, x_title: DATA.trend.axis, y_title: figure.title.split(" at ")[0]}, () => ({
    traces: lines.flatMap(line => traceLine(line, figure, line.figures[position], lines.length === 1)),
    x: {type: "date"},
    y: {tickformat: figure.isRate ? "~%" : "", rangemode: ["rows", "psi", "dropped_share"].includes(figure.metric) ? "tozero" : "normal"},
    layout: {shapes: shadeUnlabelled(lines[0])},
  }), isShaded && "Grey: no labels yet.");
}

/** Of every group, whether or not its line is drawn. */
function addFailureChart(root) {
  const gates = DATA.gates.filter(gate => Object.keys(gate.times).length);
  if (!gates.length) return;
  const times = DATA.trend.lines.flatMap(line => [line.at[0], line.at.at(-1)]);
  addChart(root, "failures", {title: "When each gate failed", x_title: DATA.trend.axis, y_title: "Gate"}, () => ({
    traces: [
      ...gates.map((gate, at) => ({
        x: Object.keys(gate.times),
        y: Object.keys(gate.times).map(() => at + 1),
        text: Object.entries(gate.times).map(([time, failed]) => `${time}<br>${failed} failed`),
        name: label(`${at + 1}: ${gate.name}`),
        mode: "markers",
        marker: {symbol: "line-ns", size: 16, line: {width: 2, color: colour("--failed")}},
        hovertemplate: HOVER,
      })),
      {x: times, y: times.map(() => 1), mode: "none", showlegend: false, hoverinfo: "skip"},  // spans the whole period
    ],
    x: {type: "date"},
    y: {dtick: 1, range: [gates.length + 0.5, 0.5]},
  }));
}
