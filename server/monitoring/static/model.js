// One model.

import { curl } from "./api.js";
import * as charts from "./charts.js";
import { bars, byId, element, empty, figure, own, prose, show, showList, showNotices, table, term } from "./elements.js";
import { clearQuestion, prepareQuestion } from "./explain.js";
import {
  SMOOTHED_OVER, amount, count, describe, gain, hasNotice, isValued, latest, many, objective, pace, percent, points, short,
  signed, successName, verdict, wholePercent,
} from "./figures.js";
import { clearNetwork, linkLabel, showNetwork } from "./network.js";

const KINDS = {
  list: {
    arms: "item",
    silence: "taken as no click",
    favourites: "Best items",
    stops: "Position of the first click",
    example: { items: ["a", "b", "c"] },
  },
  route: {
    arms: "link",
    silence: "taken as delivered",
    favourites: "Busiest links",
    stops: "Hop at which the packet was lost",
    example: { source: "A", destination: "B" },
  },
};

function showTiles({ card, account }) {
  const { kind, on_silence } = card.settings, ignores = on_silence === "ignore";
  const parts = [
    figure("Decisions", count(card.decisions), pace(card)),
    figure("Reported", count(account.reported), "got feedback", "equals"),
    (account.silent || !ignores) && figure("Silent", count(account.silent), KINDS[kind].silence, "plus"),
    (account.void || ignores) && figure("No outcome", count(account.void), "not in any rate", "plus"),
    figure("Waiting", count(account.waiting), "not counted yet", "plus"),
  ];
  const rates = latest(card).map((each) => figure(...each));
  show("tiles", element("div", "panel account", ...parts.filter(Boolean)), element("div", "panel", ...rates));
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

function showLifts({ card, counts }) {
  const { lifts, settings } = card;
  const names = { reward: objective(settings).name, success: successName(settings), first_position: "Clicks at the first position" };
  const blocks = Object.entries(lifts).map(([measure, lift]) => {
    const { tone, words } = verdict(lift, card), isShare = measure !== "reward" || !isValued(settings);
    const [write, difference, unit] = isShare ? [percent, points, " points"] : [amount, signed, ""];
    return element("div", tone,
      element("p", "", names[measure]),
      element("div", "heading", element("span", "figure", gain(lift, isShare)), element("span", "badge", words)),
      interval(lift),
      element("p", "", `${write(lift.policy)} against ${write(lift.baseline)}: ${difference(lift.low)} to ${difference(lift.high)}${unit}`));
  });
  let advice = "It shows once the policy and the baseline both have an outcome.";
  if (!settings.holdout) advice = 'To measure it, give the model a holdout, such as `"holdout": 0.1`. That share of decisions goes to the baseline.';
  if (hasNotice(card, "one_sided")) advice = charts.ONE_SIDED;
  const span = blocks.length ? `Over all ${many(counts.compared, "decision")} under these settings. ` : "";
  show("lift-about", `${span}The 95% intervals hold however often you look.`);
  show("lift", ...(blocks.length ? blocks : [element("p", "empty", ...prose(advice))]));
}

function showPlacements({ card, placements }) {
  const { settings } = card, { name, write } = objective(settings), isRate = name === successName(settings);
  const rows = placements.map(({ name, outcomes, successes, reward, lift }) => {
    const { tone, words } = lift ? verdict(lift, card) : {};
    const lifted = lift ? element("span", tone, element("b", "", gain(lift, !isValued(settings))), " ", element("small", "", words)) : "–";
    const rates = [percent(successes / outcomes), ...(isRate ? [] : [write(reward / outcomes)])];
    return [own(name), count(outcomes), count(successes), ...rates, ...(settings.holdout ? [lifted] : [])];
  });
  const header = ["Placement", "Decisions", "Clicks", "Click rate", ...(isRate ? [] : [name]), ...(settings.holdout ? ["Lift"] : [])];
  byId("placements-panel").hidden = !rows.length;
  showList("placements", table(header, rows));
}

function showChoices({ favourites, features, counts, network }) {
  const chosen = favourites.map(({ id, share, estimate }) =>
    ({ label: linkLabel(id, network), length: share * estimate, value: percent(estimate), aside: wholePercent(share) }));
  showList("favourites", ...(chosen.length ? bars(chosen) : [empty("They show once the policy's choices get feedback.")]));
  show("exploration", counts.uncertainty === null ? "" :
    `Uncertainty: scores lie ${short(100 * counts.uncertainty)} points from the estimates. ` +
    `Concentration: ${wholePercent(counts.concentration)} of the choices repeat the decision before.`);
  const terms = features.map(({ name, spread }) => ({ label: term(name.replace("(forecast)", "(what users did)")), length: spread, value: `±${short(+spread.toPrecision(2))}` }));
  showList("features", ...(terms.length ? bars(terms) : [empty("None yet. Send a context and features, and feedback on the decisions.")]));
}

function firstCalls({ name, settings }, size) {
  const calls = [curl("POST", "recommend", { model: name, ...KINDS[settings.kind].example })];
  if (settings.kind === "route" && !size) {
    calls.unshift(curl("PUT", `models/${name}/graph`, { directed: false, edges: [{ id: 1, source: "A", target: "B" }] }));
  }
  return calls.join("\n\n");
}

/** Drops what was typed or chosen on one model's page, before another's is shown. */
export function leaveModel() {
  getSelection().removeAllRanges();
  clearNetwork();
  clearQuestion();
}

export function showModel(detail) {
  const { card, counts } = detail, { settings } = card, kind = KINDS[settings.kind];
  const isNew = !card.decisions && !counts.feedback, whenEmpty = charts.whyEmpty(card, "No outcomes yet.");
  const texts = {
    name: card.name,
    settings: `${describe(settings)} · ${many(counts.size, `stored ${kind.arms}`)}`,
    "first-decision": firstCalls(card, counts.size),
    "reward-title": `${objective(settings).name} over time`,
    "reward-about": `Each point covers the latest ${count(SMOOTHED_OVER)} decisions or more, or all so far in this time` +
      (settings.value === "earned" ? ". Amounts come late, so a click counts as what the model expects it to earn." : ""),
    "favourites-title": kind.favourites,
    "stops-about": kind.stops,
  };
  for (const [id, text] of Object.entries(texts)) show(id, text);
  showNotices("model-notices", card.notices);
  prepareQuestion(card, counts.size);
  byId("no-decisions").hidden = !isNew;
  byId("results").hidden = isNew;
  byId("network-panel").hidden = !detail.network;
  byId("reading-panel").hidden = !detail.reading.length;
  if (isNew) return;

  showTiles(detail);
  showLifts(detail);
  showPlacements(detail);
  showChoices(detail);
  charts.drawReward(byId("reward"), card);
  charts.drawCalibration(byId("calibration"), detail.calibration, whenEmpty);
  charts.drawStops(byId("stops"), detail.stops, whenEmpty);
  charts.drawTraffic(byId("traffic"), card);
  charts.drawLatency(byId("latency"), detail);
  if (detail.reading.length) charts.drawReading(byId("reading"), detail.reading);
  if (detail.network) showNetwork(detail.network, card.now_s);
}
