// Every chart, drawn by Plotly in the colours of the style sheet.

import { empty, show } from "./elements.js";
import { count, hasNotice, isValued, percent, rates, rewards } from "./figures.js";

const style = () => getComputedStyle(document.documentElement);
const colour = (name) => style().getPropertyValue(`--${name}`).trim();
const SHARE = { tickformat: ".3~p", hoverformat: ".3~p", autorangeoptions: { clipmin: -0.08, clipmax: 1.08 } };
const LATENCY_TICKS_MS = [0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000];

export const ONE_SIDED = "This cannot be known while only one kind of outcome is reported.";
export const whyEmpty = (card, usually) => (hasNotice(card, "one_sided") ? ONE_SIDED : usually);

function draw(target, traces, whenEmpty, { xaxis, yaxis, ...layout }) {
  if (!traces.some((trace) => trace.y.some((value) => value !== null))) {
    Plotly.purge(target);
    return show(target, empty(whenEmpty));
  }
  target.querySelector(".empty")?.remove();
  const axis = { gridcolor: colour("line"), zeroline: false, fixedrange: true, automargin: true, nticks: 6 };
  Plotly.react(target, traces, {
    font: { family: style().fontFamily, size: 12, color: colour("muted") },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    margin: { l: 8, r: 8, t: 8, b: 8 },
    legend: { orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom", traceorder: "normal" },
    hoverlabel: { bgcolor: colour("panel"), bordercolor: colour("line"), font: { color: colour("text") } },
    dragmode: false,
    xaxis: { ...axis, showgrid: false, ...xaxis },
    yaxis: { ...axis, ticklabelstandoff: 6, ...yaxis },
    ...layout,
  }, { displayModeBar: false, responsive: true });
}

function line(name, times, y, tone, width = 2) {
  const mode = y.filter((value) => value !== null).length < 3 ? "lines+markers" : "lines";
  return { name, x: times.map((time) => new Date(1000 * time)), y, mode, line: { color: colour(tone), width } };
}

function overTime(target, traces, whenEmpty, yaxis) {
  const times = traces[0]?.x ?? [], minute = 60_000;
  const range = times.length === 1 ? [new Date(+times[0] - minute), new Date(+times[0] + minute)] : undefined;
  const tickformatstops = [
    { dtickrange: [null, minute - 1], value: "%H:%M:%S" },
    { dtickrange: [minute, 360 * minute], value: "%H:%M" },
    { dtickrange: [360 * minute + 1, null], value: "%a %H:%M" },
  ];
  const xaxis = { type: "date", range, tickformatstops, nticks: 2 + Math.round(target.clientWidth / 160), tickangle: 0, ticklabelstandoff: 6 };
  draw(target, traces, whenEmpty, { hovermode: "x unified", xaxis, yaxis });
}

export function drawReward(target, card) {
  const { history } = card, traces = [line("Policy", history.time_s, rewards(card, "policy"), "accent", 3)];
  if (history.baseline_outcomes.some(Boolean)) {
    const baseline = line("Baseline", history.time_s, rewards(card, "baseline"), "baseline");
    traces.push({ ...baseline, fill: "tonexty", fillcolor: `${colour("accent")}18` });
  }
  const whenEmpty = whyEmpty(card, "No outcomes in this time. A decision counts once it has had its time for feedback.");
  overTime(target, traces, whenEmpty, isValued(card.settings) ? { hoverformat: ",.3~r" } : SHARE);
}

export function drawTraffic(target, card) {
  const trace = (name, tone, width, ...columns) => {
    const { times, values } = rates(card, ...columns);
    return line(name, times, values, tone, width);
  };
  const traces = [
    trace("Decisions", "accent", 4, "decisions", "unrecorded"),
    trace("Feedback", "good", 1.5, "feedback"),
    trace("Refused", "bad", 1.5, "refused_decisions", "refused_feedback"),
  ].filter((each) => each.name !== "Refused" || each.y.some(Boolean));
  overTime(target, traces, "No traffic in this time.", { rangemode: "tozero", hoverformat: ",.3~r" });
}

export function drawLatency(target, { card, latency_s }) {
  const traces = Object.entries(latency_s).filter(([, seconds]) => seconds.some(Boolean)).map(([name, seconds]) => {
    const trace = line(name, card.history.time_s, seconds.map((s) => s && 1000 * s), name.endsWith("50") ? "accent" : "fair");
    return { ...trace, connectgaps: true, line: { ...trace.line, dash: name.startsWith("batch") ? "dot" : "solid" }, showlegend: true };
  });
  const all = traces.flatMap((each) => each.y).filter(Boolean);
  const range = [Math.min(...all) / 2, Math.max(...all) * 2].map(Math.log10); // wide enough to hold a tick
  const yaxis = { type: "log", range, tickvals: LATENCY_TICKS_MS, ticksuffix: " ms", hoverformat: ".2~r" };
  overTime(target, traces, "No call of /recommend in this time.", yaxis);
}

export function drawStops(target, stops, whenEmpty) {
  const total = stops.reduce((sum, [, size]) => sum + size, 0);
  const deepest = stops.findLastIndex(([name, size]) => name !== "none" && size > 1e-6);
  const shown = total < 0.5 ? [] : stops.filter(([name], at) => at <= deepest || name === "none");
  const trace = {
    type: "bar",
    x: shown.map(([name]) => (name === "later" ? "11+" : name)),
    y: shown.map(([, size]) => size / total),
    marker: { color: shown.map(([name]) => colour(name === "none" ? "baseline" : "accent")), cornerradius: 3 },
    hovertemplate: "%{x}: %{y}<extra></extra>",
  };
  const xaxis = { type: "category", dtick: 1, tickangle: 0, tickfont: { size: shown.length > 8 ? 9 : 12 } };
  draw(target, [trace], whenEmpty, { xaxis, yaxis: SHARE });
}

/** Plotly reads some tags in its labels. */
const escaped = (text) => text.replace(/[&<>]/g, (mark) => ({ "&": "&amp;", "<": "&lt;", ">": "&gt;" })[mark]);

export function drawReading(target, curves) {
  const tones = ["accent", "good", "fair", "bad", "baseline"], dashes = ["solid", "dash", "dot"];
  const traces = curves.map(([placement, reach], turn) => ({
    name: escaped(placement ?? "No placement"),
    mode: reach.length > 40 ? "lines" : "lines+markers",
    x: reach.map((_, at) => at + 1),
    y: reach,
    line: { color: colour(tones[turn % tones.length]), width: 2, dash: dashes[Math.floor(turn / tones.length) % dashes.length] },
    cliponaxis: false,
    hovertemplate: `Position %{x}: %{y}${placement === null ? "<extra></extra>" : ""}`,
  }));
  const isLong = traces.some((trace) => trace.x.length > 20);
  const xaxis = { dtick: isLong ? undefined : 1, title: { text: "Position", font: { size: 12 } } };
  const showlegend = curves.length <= 8 && curves.some(([placement]) => placement !== null); // else pointing names a line
  draw(target, traces, "", { xaxis, yaxis: { ...SHARE, range: [0, 1.05] }, showlegend });
}

export function drawCalibration(target, bins, whenEmpty) {
  const most = Math.max(...bins.map((bin) => bin[2]));
  const solid = bins.filter((bin) => bin[2] >= Math.min(30, most)); // smaller ones are mostly noise
  const values = solid.flatMap((bin) => bin.slice(0, 2));
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const trace = {
    mode: "markers",
    x: solid.map((bin) => bin[0]),
    y: solid.map((bin) => bin[1]),
    text: solid.map(([x, y, size]) => `Predicted ${percent(x)}, actual ${percent(y)}<br>${count(size)} examined`),
    hoverinfo: "text",
    marker: { color: colour("accent"), size: solid.map((bin) => 6 + 12 * Math.sqrt(bin[2] / most)), line: { width: 0 } },
  };
  const diagonal = { color: colour("baseline"), width: 1, dash: "dot" };
  draw(target, [trace], whenEmpty, {
    shapes: [{ type: "line", x0: low, y0: low, x1: high, y1: high, line: diagonal, layer: "below" }],
    xaxis: { ...SHARE, title: { text: "Predicted", font: { size: 12 } } },
    yaxis: { ...SHARE, title: { text: "Actual", font: { size: 12 } } },
  });
}
