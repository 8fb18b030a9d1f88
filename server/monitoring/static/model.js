// One model.

import * as charts from "./charts.js";
import { byId, curl, element, empty, figure, showBars, showNotices, showText } from "./elements.js";
import {
  SMOOTHED_OVER, count, describe, gain, percent, points, rates, rewardName, rewards, short, verdict, wholePercent,
} from "./figures.js";

const KINDS = {
  list: {
    arms: "items",
    favourites: "Best items",
    stops: "Position of the first click",
    example: { items: ["a", "b", "c"] },
  },
  route: {
    arms: "links",
    favourites: "Busiest links",
    stops: "Hop at which the packet was lost",
    example: { source: "A", destination: "B" },
  },
};

function showTiles({ card, counts }) {
  const tiles = [
    figure("Decisions", count(card.decisions), `${short(rates(card, "decisions").values.at(-1) ?? 0)} a second`),
    figure(rewardName(card.settings), percent(rewards(card.history, "policy").at(-1)), "of the policy, lately"),
    figure("Feedback", count(counts.feedback), `${count(counts.silent)} closed in silence`),
    figure("Pending", count(counts.pending), "awaiting feedback"),
    figure("Uncertainty", percent(counts.uncertainty), "from estimate to score"),
    figure("Concentration", wholePercent(counts.concentration), "of choices repeat the last"),
  ];
  tiles.forEach((tile) => tile.classList.add("panel"));
  byId("tiles").replaceChildren(...tiles);
}

/** The interval on a line, with a mark at no lift. */
function interval({ policy, baseline, low, high }) {
  const [from, to] = [Math.min(low, 0), Math.max(high, 0)];
  const place = (value) => 4 + (92 * (value - from)) / (to - from);
  const [zero, range, point] = ["zero", "range", "point"].map((name) => element("div", name));
  zero.style.left = `${place(0)}%`;
  range.style.left = `${place(low)}%`;
  range.style.right = `${100 - place(high)}%`;
  point.style.left = `${place(policy - baseline)}%`;
  return element("div", "interval", zero, range, point);
}

function showLifts({ lifts, settings }) {
  const names = { reward: rewardName(settings), first_position: "Clicks at the first position" };
  const blocks = Object.entries(lifts).map(([measure, lift]) => {
    const { tone, words } = verdict(lift);
    return element("div", tone,
      element("p", "", names[measure]),
      element("div", "heading", element("span", "figure", gain(lift)), element("span", "badge", words)),
      interval(lift),
      element("p", "",
        `${percent(lift.policy)} against ${percent(lift.baseline)}: ${points(lift.low)} to ${points(lift.high)} points`));
  });
  const advice = settings.holdout
    ? "It shows once the policy and the baseline both have an outcome."
    : 'To measure it, give the model a holdout, such as "holdout": 0.1. That share of decisions goes to the baseline.';
  byId("lift").replaceChildren(...(blocks.length ? blocks : [empty(advice)]));
}

function firstCalls({ name, settings }, size) {
  const calls = [curl("POST", "recommend", { model: name, ...KINDS[settings.kind].example })];
  if (settings.kind === "route" && !size) {
    calls.unshift(curl("PUT", `models/${name}/graph`, { directed: false, edges: [{ id: 1, source: "A", target: "B" }] }));
  }
  return calls.join("\n\n");
}

function withEnds(id, network) {
  const link = network?.links.find((each) => each.id === id);
  return link ? `Link ${id}, joining ${network.nodes[link.source][0]} and ${network.nodes[link.target][0]}` : id;
}

export function showModel(detail) {
  const { card, counts, network } = detail, { settings } = card, kind = KINDS[settings.kind];
  const isNew = !card.decisions && !counts.feedback, isPart = network && network.links.length < counts.size;
  const texts = {
    name: card.name,
    settings: `${describe(settings)} · ${count(counts.size)} stored ${kind.arms}`,
    "first-decision": firstCalls(card, counts.size),
    "reward-title": `${rewardName(settings)} over time`,
    "reward-about": `A moving average, over about ${count(SMOOTHED_OVER)} decisions`,
    "network-about": `${isPart ? "The links of the latest routes only. " : ""}` +
      "Colour is the chance that a link holds, by its stored features; width is its use lately",
    "favourites-title": kind.favourites,
    "stops-about": kind.stops,
  };
  for (const [id, text] of Object.entries(texts)) showText(id, text);
  showNotices("model-notices", card.notices);
  byId("no-decisions").hidden = !isNew;
  byId("results").hidden = isNew;
  byId("network-panel").hidden = settings.kind !== "route";
  byId("reading-panel").hidden = !(detail.reading?.length > 1);
  if (isNew) return;

  showTiles(detail);
  showLifts(card);
  const favourites = detail.favourites.map(({ id, share, estimate }) =>
    ({ label: withEnds(id, network), length: share * estimate, value: percent(estimate), aside: wholePercent(share) }));
  showBars("favourites", favourites, "They show once the policy's choices get feedback.");
  const features = detail.features.map(({ name, spread }) =>
    ({ label: name.replace(/^\[/, "features["), length: spread, value: `±${short(+spread.toPrecision(2))}` }));
  showBars("features", features, "None yet. Send a context and item features, and feedback on the decisions.");

  charts.drawReward(byId("reward"), card);
  charts.drawCalibration(byId("calibration"), detail.calibration);
  charts.drawStops(byId("stops"), detail.stops);
  charts.drawTraffic(byId("traffic"), card);
  charts.drawLatency(byId("latency"), detail);
  if (detail.reading?.length > 1) charts.drawReading(byId("reading"), detail.reading);
  if (settings.kind === "route") charts.drawNetwork(byId("network"), network);
}
