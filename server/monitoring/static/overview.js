// The list of models.

import { curl } from "./api.js";
import { drawReward } from "./charts.js";
import { byId, element, empty, figure, show } from "./elements.js";
import { count, describe, gain, hasNotice, isValued, latest, many, pace, verdict } from "./figures.js";

const problemOf = (card) => card.notices.find((notice) => notice.level === "problem");

function badge(card) {
  const { notices: [notice], decisions, lifts } = card;
  if (notice) return element("span", `badge ${notice.level}`, notice.title);
  if (!decisions) return element("span", "badge", "No decisions yet");
  const { tone, words } = lifts.reward ? verdict(lifts.reward, card) : { tone: "good", words: "Serving" };
  return element("span", `badge ${tone}`, words);
}

function liftFigure(card) {
  const { lifts: { reward }, settings } = card;
  if (hasNotice(card, "one_sided")) return figure("Lift", "–", "cannot be known");
  if (!reward) return figure("Lift", "–", settings.holdout ? "needs outcomes" : "needs a holdout");
  const { tone } = verdict(reward, card);
  const about = { faded: "out of date", "": "too early to tell" }[tone] ?? "over the baseline";
  return figure("Lift", gain(reward, !isValued(settings)), about, tone);
}

function summary(card) {
  const { name, settings, decisions } = card;
  const heading = element("div", "heading", element("h2", "", name), badge(card));
  if (!settings) return [heading, element("p", "", "Open it to load it")];
  const figures = [figure("Decisions", count(decisions), pace(card)), figure(...latest(card).at(isValued(settings) ? -1 : 0)), liftFigure(card)];
  return [heading, element("p", "", describe(settings)), element("div", "figures", ...figures)];
}

/** Cards stay in place from one refresh to the next, with their charts. */
function placeCards(names) {
  const holder = byId("cards");
  if (String(names) !== String([...holder.children].map((card) => card.dataset.name))) {
    holder.querySelectorAll(".chart").forEach((chart) => Plotly.purge(chart));
    holder.replaceChildren(...names.map((name) => {
      const card = element("a", "panel card", element("div", ""), element("div", "chart"));
      card.href = `#${name}`;
      card.dataset.name = name;
      return card;
    }));
  }
  return holder.children;
}

export function showOverview({ redis, total, matching, troubled, page, pages, cards }) {
  const isSearch = Boolean(byId("match").value.trim());
  const problems = troubled ? [" · ", element("strong", "problem", `${count(troubled)} with a problem, shown first`)] : [];
  show("summary", `${isSearch ? `${count(matching)} found among ` : ""}${many(total, "model")} on ${redis}`, ...problems);
  show("first-model", curl("PUT", "models/shop", { kind: "list", holdout: 0.1 }));
  show("no-match", ...(total && !matching ? [empty("No model has such a name.")] : []));
  show("page", `Page ${page + 1} of ${pages}`);
  byId("match").hidden = total < 7 && !byId("match").value;
  byId("no-models").hidden = total > 0;
  byId("pages").hidden = pages < 2;
  byId("previous").disabled = page === 0;
  byId("next").disabled = page + 1 === pages;

  const placed = placeCards(cards.map((card) => card.name));
  cards.forEach((card, at) => {
    const [text, chart] = placed[at].children;
    placed[at].classList.toggle("troubled", Boolean(problemOf(card)));
    show(text, ...summary(card));
    if (card.settings) drawReward(chart, card);
  });
}
