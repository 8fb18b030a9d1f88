// Numbers as people read them, and what follows from a model's history.

const format = (options) => {
  const formatter = new Intl.NumberFormat("en", options);
  return (value) => (Number.isFinite(value) ? formatter.format(value).replace("-", "−") : "–");
};
export const count = format({ maximumFractionDigits: 0, signDisplay: "negative" });
export const short = format({ maximumSignificantDigits: 3 });
const whole = format({ maximumFractionDigits: 1 });
export const amount = (value) => (Math.abs(value) < 100 ? short : whole)(value);
export const signed = format({ maximumSignificantDigits: 2, signDisplay: "exceptZero" });
export const wholePercent = format({ style: "percent" });
export const change = format({ style: "percent", maximumSignificantDigits: 2, signDisplay: "exceptZero" });
const roughPercent = format({ style: "percent", maximumSignificantDigits: 3 });
const finePercent = format({ style: "percent", maximumFractionDigits: 3 });
/** 99.97% is not 100%. */
export const percent = (share) => (share > 0.995 ? finePercent : roughPercent)(share);
export const points = (share) => signed(100 * share);
export const many = (size, one, more = `${one}s`) => `${count(size)} ${Math.round(size) === 1 ? one : more}`;

export function ago(seconds) {
  const [unit, length] = [["days", 86_400], ["h", 3600], ["min", 60]].find((each) => seconds >= 2 * each[1]) ?? ["s", 1];
  return `${count(Math.max(seconds, 0) / length)} ${unit} ago`;
}

export const SMOOTHED_OVER = 1000;
const FEWEST_CHARTED = 30;

export const isValued = ({ value, cost }) => value != null || cost != null;
export const successName = ({ kind }) => (kind === "route" ? "Delivery rate" : "Click rate");

/** The model's objective: its name, and how to write an amount of it. */
export function objective(settings) {
  if (isValued(settings)) {
    const what = settings.value === "earned" ? "Estimated value" : settings.cost == null ? "Value" : "Net value";
    return { name: `${what} a decision`, write: amount };
  }
  const isDiscounted = settings.kind === "list" && settings.discount < 1;
  return { name: isDiscounted ? "Discounted click rate" : successName(settings), write: percent };
}

export function describe({ kind, policy, k, holdout }) {
  const what = kind === "list" ? `Lists of ${k}` : "Routes";
  return `${what} · ${policy.name ?? policy} · ${holdout ? percent(holdout) : "no"} holdout`;
}

export const hasNotice = (card, ...codes) => card.notices.some((notice) => codes.includes(notice.code));

/** A lift is an average over a long time, so it says nothing of a model that has just broken. */
export function verdict(lift, card) {
  if (hasNotice(card, "few_reports", "few_successes")) return { tone: "faded", words: "Out of date" };
  if (lift.low > 0) return { tone: "good", words: "Better than the baseline" };
  if (lift.high < 0) return { tone: "problem", words: "Worse than the baseline" };
  return { tone: "", words: "Too early to tell" };
}

/** Relative to the baseline, unless that has earned nothing. */
export function gain({ policy, baseline }, isShare) {
  if (baseline) return change((policy - baseline) / Math.abs(baseline));
  return isShare ? `${points(policy)} points` : signed(policy);
}

/** A side's sums at each slot, over as many earlier slots as it takes for each side to have its `least`. */
function windows(history, side, least) {
  const [outcomes, reward, successes] = ["outcomes", "reward", "successes"].map((name) => history[`${side}_${name}`]);
  return outcomes.map((_, last) => {
    const sums = { size: 0, reward: 0, successes: 0 };
    const lacking = Object.entries(least);
    for (let at = last; at >= 0 && lacking.some(([, size]) => size > 0); at--) {
      for (const each of lacking) each[1] -= history[`${each[0]}_outcomes`][at];
      sums.size += outcomes[at];
      sums.reward += reward[at];
      sums.successes += successes[at];
    }
    return sums;
  });
}

/** The mean of a column of such sums. Late feedback on earlier decisions could take a share past its ends. */
function mean(sums, column, isShare = true) {
  if (!(sums?.size >= 1)) return null;
  return isShare ? Math.min(Math.max(sums[column] / sums.size, 0), 1) : sums[column] / sums.size;
}

/** A side's mean reward at each slot, over the same time as the other's. Its first few would set the scale. */
export function rewards({ history, settings }, side) {
  const least = { policy: SMOOTHED_OVER, baseline: settings.holdout ? SMOOTHED_OVER / 10 : 0 };
  const all = windows(history, side, least), fewest = Math.min(FEWEST_CHARTED, all.at(-1)?.size);
  return all.map((sums) => (sums.size >= fewest ? mean(sums, "reward", !isValued(settings)) : null));
}

/** The policy's latest rate of success, and what else it earns, each as a label, a figure and what that rests on. */
export function latest(card) {
  const { settings } = card, sums = windows(card.history, "policy", { policy: SMOOTHED_OVER }).at(-1), { name, write } = objective(settings);
  const events = settings.kind === "list" ? ["click"] : ["delivery", "deliveries"];
  const why = hasNotice(card, "one_sided") ? "cannot be known" : "no outcome in this time";
  const about = sums?.size >= 1 ? `${many(Math.max(sums.successes, 0), ...events)} in ${many(sums.size, "decision")}` : why;
  const found = [[successName(settings), percent(mean(sums, "successes")), about]];
  if (name !== successName(settings)) {
    found.push([name, write(mean(sums, "reward", !isValued(settings))), sums?.size >= 1 ? `in ${many(sums.size, "decision")}` : why]);
  }
  return found;
}

/** The sum of some columns a second, in every slot from the first with news until now. */
export function rates({ history, step_s, now_s }, ...columns) {
  const amounts = new Map(history.time_s.map((time, at) => [time, columns.reduce((sum, name) => sum + history[name][at], 0)]));
  const times = [], values = [];
  for (let time = history.time_s[0]; time < now_s; time += step_s) {
    const elapsed = Math.min(step_s, now_s - time);
    if (elapsed < Math.min(step_s, 10) && times.length) break; // too young to give a fair rate
    times.push(time);
    values.push((amounts.get(time) ?? 0) / Math.max(elapsed, 1));
  }
  return { times, values };
}

export const pace = (card) => `${short(rates(card, "decisions").values.at(-1) ?? 0)} a second`;
