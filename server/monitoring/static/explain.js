// Asks the model what it would answer, and why. With `record: false`, nothing is stored or learned.

import { call, isLocked } from "./api.js";
import { bars, byId, element, own, prose, show, term } from "./elements.js";
import { amount, percent, signed } from "./figures.js";

const TERMS = 6;
const SIGNALS = {
  "(base)": "where every chance starts",
  "(id)": "its own record",
  "(history)": "it goes with that item of the history",
  "(user)": "it goes with that item of the user's past",
  "(similar)": "its features are like those of their items",
  "(repeat)": "the user's own use of it",
  "(passed over)": "the user was shown it, and did not click",
  "(popularity)": "how much it is used lately",
  "(placement)": "where the list is shown",
  "(match)": "how near its embedding is to that of the context",
  "(outage)": "its latest failures",
};
const form = byId("question");
let model, asked = 0;

export function prepareQuestion({ name, settings: { kind, holdout } }, size) {
  model = name;
  show("question-title", `Why this ${kind}?`);
  show("question-about", `What the model would answer now, without exploring${holdout ? ", and outside the holdout" : ""}. Nothing is recorded or learned.`);
  for (const label of form.querySelectorAll("label[data-kind]")) {
    const isWanted = label.dataset.kind === kind && (label.control.name !== "items" || !size);
    label.hidden = label.control.disabled = !isWanted;
  }
}

export function clearQuestion() {
  const key = form.elements.key.value;
  form.reset();
  form.elements.key.value = key;
  asked++;
  show("answer");
}

function request() {
  const body = { model, record: false, explain: true };
  for (const [name, typed] of new FormData(form)) {
    const text = typed.trim();
    if (!text || name === "key") continue;
    if (name === "context") body.context = JSON.parse(text);
    else if (name === "history" || name === "items") body[name] = text.split("\n").map((id) => id.trim()).filter(Boolean);
    else body[name] = text;
  }
  return body;
}

/** The terms that differ most from 0. Those that all choices share explain none of them, so they come last. */
function reasons(choice, choices) {
  const isShared = (name, size) => choices.length > 1 && choices.every((other) => other.explain?.[name] === size);
  const terms = Object.entries(choice.explain ?? {}).filter(([name]) => name !== "(calibration)")
    .map(([name, size]) => ({ name, size, isShared: isShared(name, size) }))
    .sort((a, b) => a.isShared - b.isShared || Math.abs(b.size) - Math.abs(a.size));
  return terms.slice(0, TERMS).map(({ name, size }) =>
    ({ name, label: term(name), length: Math.abs(size), value: signed(size), tone: size > 0 ? "good" : "problem" }));
}

function answer({ items, edges, nodes, estimate, cost }) {
  const choices = items ?? edges, rows = choices.map((choice) => reasons(choice, choices));
  const longest = Math.max(...rows.flat().map((row) => row.length));
  const parts = choices.map((choice, at) => {
    const ends = nodes ? [element("small", "", " ", own(nodes[at]), " → ", own(nodes[at + 1]))] : [];
    const amounts = ["value", "cost"].filter((name) => name in choice).map((name) => `, ${name} ${amount(choice[name])}`);
    return element("div", "choice",
      element("h3", "", `${at + 1}. `, own(choice.id), ...ends),
      element("p", "", `${percent(choice.estimate)} chance ${nodes ? "that it holds" : "of a click"}${amounts.join("")}`),
      element("div", "bars", ...bars(rows[at], longest)));
  });
  const path = nodes?.flatMap((node, at) => [at ? " → " : "", own(node)]);
  const lead = [
    ...(nodes ? [...path, `: ${percent(estimate)} chance of delivery${cost === undefined ? "" : `, cost ${amount(cost)}`}. `] : []),
    choices.length ? "" : "The answer is empty. ",
    choices.some((choice) => "value" in choice) ? "The order weighs each chance against its value and cost. " : "",
    rows.flat().length ? "Green terms raise a chance, and red ones lower it." : "This policy has no terms to show.",
  ];
  const labels = rows.flat().map((row) => row.name).join();
  const meanings = Object.entries(SIGNALS).filter(([name]) => labels.includes(name)).map((each) => each.join(": "));
  return [element("p", "lead", ...lead), element("div", "choices", ...parts), element("p", "", meanings.join(" · "))];
}

const refusal = (text) => [element("p", "problem", ...prose(text))];

async function ask() {
  let body;
  try {
    body = request();
  } catch {
    return refusal('The context must be JSON, such as `{"country": "DE"}`.');
  }
  const reply = await call("recommend", { body, key: form.elements.key.value.trim() || undefined });
  if (reply.status === 200) return answer(reply.body);
  if (!isLocked(reply.status)) return refusal(reply.status ? `${reply.body.detail}.` : "The server is not answering.");
  form.elements.key.labels[0].hidden = false;
  form.elements.key.focus();
  return refusal("An answer can show what a user did, so this needs `C3BANDIT_ADMIN_KEY`.");
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const turn = ++asked, parts = await ask();
  if (turn === asked) show("answer", ...parts);
});
