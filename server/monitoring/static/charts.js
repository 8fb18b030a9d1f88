// Every chart, drawn by Plotly in the colours of the style sheet.

import { empty } from "./elements.js";
import { count, percent, rates, rewards, wholePercent } from "./figures.js";

const style = () => getComputedStyle(document.documentElement);
const colour = (name) => style().getPropertyValue(`--${name}`).trim();
const SHARE = { tickformat: ".3~p", hoverformat: ".3~p", autorangeoptions: { clipmin: -0.08, clipmax: 1.08 } };
const LATENCY_TICKS_MS = [0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000];

/** Plotly reads some tags in its labels. */
const escaped = (text) => text.replace(/[&<>]/g, (mark) => ({ "&": "&amp;", "<": "&lt;", ">": "&gt;" })[mark]);

function draw(target, traces, whenEmpty, { xaxis, yaxis, ...layout }) {
  if (!traces.some((trace) => trace.y.some((value) => value !== null))) {
    Plotly.purge(target);
    return target.replaceChildren(empty(whenEmpty));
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
  const times = traces[0].x, minute = 60_000;
  const range = times.length === 1 ? [new Date(+times[0] - minute), new Date(+times[0] + minute)] : undefined;
  const tickformatstops = [
    { dtickrange: [null, minute - 1], value: "%H:%M:%S" },
    { dtickrange: [minute, 360 * minute], value: "%H:%M" },
    { dtickrange: [360 * minute + 1, null], value: "%a %H:%M" },
  ];
  const xaxis = { type: "date", range, tickformatstops, nticks: 2 + Math.round(target.clientWidth / 160), tickangle: 0, ticklabelstandoff: 6 };
  draw(target, traces, whenEmpty, { hovermode: "x unified", xaxis, yaxis });
}

export function drawReward(target, { history }) {
  const traces = [line("Policy", history.time_s, rewards(history, "policy"), "accent", 3)];
  if (history.baseline_outcomes.some(Boolean)) {
    const baseline = line("Baseline", history.time_s, rewards(history, "baseline"), "baseline");
    traces.push({ ...baseline, fill: "tonexty", fillcolor: `${colour("accent")}18` });
  }
  overTime(target, traces, "No outcomes in this time. They come from /feedback.", SHARE);
}

export function drawTraffic(target, card) {
  const trace = (name, tone, width) => {
    const { times, values } = rates(card, name.toLowerCase());
    return line(name, times, values, tone, width);
  };
  const traces = [trace("Decisions", "accent", 4), trace("Feedback", "good", 1.5)];
  overTime(target, traces, "No traffic in this time.", { rangemode: "tozero", hoverformat: ",.3~r" });
}

export function drawLatency(target, { card, latency_s }) {
  const trace = (name, tone) => line(name, card.history.time_s, latency_s[name].map((s) => s && 1000 * s), tone);
  const traces = [trace("p50", "accent"), trace("p99", "fair")];
  const all = traces.flatMap((each) => each.y).filter(Boolean);
  const range = [Math.min(...all) / 2, Math.max(...all) * 2].map(Math.log10); // wide enough to hold a tick
  const yaxis = { type: "log", range, tickvals: LATENCY_TICKS_MS, ticksuffix: " ms", hoverformat: ".2~r" };
  overTime(target, traces, "No call of /recommend in this time.", yaxis);
}

export function drawStops(target, stops) {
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
  draw(target, [trace], "No outcomes yet.", { xaxis, yaxis: SHARE });
}

export function drawReading(target, reach) {
  const trace = {
    mode: reach.length > 40 ? "lines" : "lines+markers",
    x: reach.map((_, at) => at + 1),
    y: reach,
    line: { color: colour("accent"), width: 2 },
    cliponaxis: false,
    hovertemplate: "Position %{x}: %{y}<extra></extra>",
  };
  const xaxis = { dtick: reach.length > 20 ? undefined : 1, title: { text: "Position", font: { size: 12 } } };
  draw(target, [trace], "", { xaxis, yaxis: { ...SHARE, range: [0, 1.05] } });
}

export function drawCalibration(target, bins) {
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
  draw(target, [trace], "No outcomes yet.", {
    shapes: [{ type: "line", x0: low, y0: low, x1: high, y1: high, line: diagonal, layer: "below" }],
    xaxis: { ...SHARE, title: { text: "Predicted", font: { size: 12 } } },
    yaxis: { ...SHARE, title: { text: "Actual", font: { size: 12 } } },
  });
}

/** The colour at `share` of the way from bad to good. */
function shade(share) {
  const [from, to] = (share < 0.5 ? ["bad", "fair"] : ["fair", "good"]).map(colour);
  const mix = share < 0.5 ? 2 * share : 2 * share - 1;
  const channel = (hex, at) => parseInt(hex.slice(at, at + 2), 16);
  return `rgb(${[1, 3, 5].map((at) => Math.round(channel(from, at) * (1 - mix) + channel(to, at) * mix))})`;
}

export function drawNetwork(target, network) {
  const { nodes, links } = network ?? { nodes: [], links: [] };
  const sorted = links.map((link) => link.estimate).sort((a, b) => a - b);
  const high = Math.max(sorted.at(-1), 0.01);
  const low = Math.min(sorted[Math.floor(sorted.length / 50)], high - 0.01);
  const ends = (link, axis) => [nodes[link.source][axis], nodes[link.target][axis]];

  // A trace has one colour and one width, so links are grouped by both.
  const groups = Map.groupBy(links, (link) => {
    const level = Math.round((8 * Math.max(link.estimate - low, 0)) / (high - low)) / 8;
    return `${level} ${1 + Math.min(Math.round(8 * Math.sqrt(link.share)), 4)}`;
  });
  const lines = [...groups].sort().map(([key, members]) => {
    const [level, width] = key.split(" ").map(Number);
    const along = (axis) => members.flatMap((link) => [...ends(link, axis), null]);
    return { mode: "lines", x: along(1), y: along(2), line: { color: shade(level), width }, opacity: width > 1 ? 0.95 : 0.6, hoverinfo: "skip" };
  });
  const middle = (axis) => links.map((link) => (ends(link, axis)[0] + ends(link, axis)[1]) / 2);
  const labels = {
    mode: "markers",
    x: middle(1),
    y: middle(2),
    text: links.map((link) =>
      `${escaped(link.id)}: ${ends(link, 0).map(escaped).join(" – ")}<br>` +
      `holds ${percent(link.estimate)}, in ${wholePercent(link.share)} of the latest routes`),
    hoverinfo: "text",
    marker: {
      opacity: 0, color: links.map((link) => link.estimate), cmin: low, cmax: high,
      colorscale: [0, 0.5, 1].map((share) => [share, shade(share)]),
      colorbar: { tickformat: SHARE.tickformat, thickness: 8, len: 0.7, outlinewidth: 0, nticks: 5 },
    },
  };
  const dots = {
    mode: nodes.length <= 30 ? "markers+text" : "markers",
    x: nodes.map((node) => node[1]),
    y: nodes.map((node) => node[2]),
    text: nodes.map((node) => escaped(node[0])),
    textposition: "top center",
    cliponaxis: false,
    hoverinfo: "text",
    marker: { size: 6, color: colour("panel"), line: { color: colour("muted"), width: 1 } },
  };
  const hidden = { visible: false };
  const layout = { showlegend: false, xaxis: hidden, yaxis: hidden, margin: { l: 24, r: 8, t: 20, b: 8 } };
  draw(target, [...lines, labels, dots], "Nothing to draw until there is a graph, and routes on it.", layout);
}
