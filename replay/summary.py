"""A result's figures: as JSON, as CSV, and as a table for people."""

import csv
import io
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec

from .experiment import Result
from .measures import Mean, Run
from .readers.network import Network
from .verdict import Difference, Verdict

_REWARD = (
    "The sum over all rounds; higher is better. With γ for the discount, a list earns γ^i for a first click "
    "at position i, counted from 0. A route earns 1 if it delivers, and 1 − γ^i if link i fails. Where "
    "routes have a cost, it is the value of a delivery less that cost."
)


class Measure(NamedTuple):
    key: str
    title: str
    form: str
    of: Callable[[Run], float]
    meaning: str


class Sheet(NamedTuple):
    """A table of text."""

    title: str
    note: str
    header: list[str]
    rows: list[list[str]]
    conclusions: Sequence[str] = ()


def measures(result: Result) -> list[Measure]:
    """Regret is Bayesian when each seed draws its own world from the scenario's prior."""
    is_bayesian = result.experiment.scenario.world is None and len(result.experiment.seeds) > 1
    success = "delivery" if isinstance(result.data, Network) else "hit"
    return [
        Measure("reward", "Reward", ",.0f", _reward, _REWARD),
        Measure(
            "regret",
            "Bayesian regret" if is_bayesian else "Regret",
            ",.1f",
            lambda run: run.regret[-1],
            "How much more perfect play would have earned in expectation; lower is better."
            + " For routes with no cost it is in deliveries." * (success == "delivery")
            + " It is Bayesian since each seed draws a world of its own." * is_bayesian,
        ),
        Measure(
            f"{success}_rate",
            f"{success.title()} rate",
            ".1%",
            lambda run: run.success_rate,
            f"The share of rounds with a {'click' if success == 'hit' else success}.",
        ),
        Measure("cost", "Mean cost", ",.2f", lambda run: run.cost, "Of the routes that succeeded."),
        Measure(
            "changes", "Route changes", ",.0f", lambda run: run.changes, "How often a flow changed its route."
        ),
        Measure(
            "theta_error",
            "Error of θ",
            ".3f",
            lambda run: run.theta_error,
            "The distance from the learned weights to the true ones, at the end.",
        ),
        Measure(
            "unseen_reward",
            "Reward an unseen user",
            ".3f",
            lambda run: run.unseen_reward,
            "The final policy's mean reward on users that were kept out of training.",
        ),
    ]


def _reward(run: Run) -> float:
    return run.reward[-1]


def ranked(result: Result, of: Callable[[Run], float] = _reward) -> list[str]:
    """The policies, from the highest mean."""
    return sorted(result.runs, key=lambda policy: -sum(map(of, result.runs[policy])))


def lead(result: Result, policy: str, other: str, of: Callable[[Run], float] = _reward) -> Difference:
    """Seed by seed, since both meet the same draws there."""
    pairs = zip(result.runs[policy], result.runs[other], strict=True)
    return Difference(*map(float, Mean.of([of(ours) - of(theirs) for ours, theirs in pairs])))


def verdict(result: Result, of: Callable[[Run], float] = _reward) -> Verdict:
    """Perfect play does not compete."""
    best, *others = (policy for policy in ranked(result, of) if policy != "perfect")
    return Verdict(best, {other: lead(result, best, other, of) for other in others})


def conclusions(result: Result) -> list[str]:
    found = verdict(result)
    sentences = [found.sentence("reward")]
    if len(result.experiment.seeds) == 1:
        return [*sentences, "Add --seeds 5 for a 95% interval."]
    if (over := found.leads.get("baseline")) and over.low > 0 and found.runner_up != "baseline":
        sentences.append(f"{found.best} leads the baseline by {over}.")
    if not math.isnan(result.runs["baseline"][0].regret[-1]):
        by_regret = verdict(result, lambda run: -run.regret[-1])
        if by_regret.winner not in (None, found.winner):
            sentences.append(f"By regret, {by_regret.sentence('regret avoided')}")
    return sentences


def _figures(key: str, value: float, low: float, high: float) -> dict[str, Any]:
    interval = None if math.isnan(low) else [float(low), float(high)]
    return {key: None if math.isnan(value) else float(value), f"{key}_interval": interval}


def as_json(result: Result) -> dict[str, Any]:
    """Means over seeds, each with its 95% interval. What does not apply is None."""
    experiment, results, found = result.experiment, [], verdict(result)
    for policy, runs in result.runs.items():
        row: dict[str, Any] = {"policy": policy}
        for measure in measures(result):
            row |= _figures(measure.key, *Mean.of([measure.of(run) for run in runs]))
        row |= _figures("lead", *lead(result, policy, "baseline"))
        row |= _figures("behind_best", *lead(result, found.best, policy))
        results.append(
            row | {"bayesian_regret": row["regret"] if experiment.scenario.world is None else None}
        )
    document = {
        "scenario": experiment.scenario.name,
        "rounds": experiment.rounds,
        "seeds": list(experiment.seeds),
        "parameters": msgspec.structs.asdict(experiment.scenario),
        "command": experiment.command,
        "winner": found.winner,
        "conclusion": " ".join(conclusions(result)),
        "results": results,
    }
    if isinstance(result.data, Network):
        document["graph"] = {"nodes": len(result.data.nodes), "edges": len(result.data.links)}
    return document


def as_csv(result: Result) -> str:
    """A row for each policy and seed."""
    text, columns = io.StringIO(), measures(result)
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["policy", "seed", *(measure.key for measure in columns)])
    for policy, runs in result.runs.items():
        label = (
            policy if policy[0].isalnum() else f"'{policy}"
        )  # or a spreadsheet would take it for a formula
        for seed, run in zip(result.experiment.seeds, runs, strict=True):
            values = (float(measure.of(run)) for measure in columns)
            writer.writerow([label, seed, *("" if math.isnan(value) else value for value in values)])
    return text.getvalue()


def _cell(mean: Mean | Difference, form: str, sign: str = "") -> str:
    value, _, high = mean
    if math.isnan(value):
        return ""
    return f"{value:{sign}z{form}}" + ("" if math.isnan(high) else f" ± {high - value:{form}}")


def as_sheet(result: Result) -> Sheet:
    """Only the measures that apply to some policy."""
    experiment, seeds = result.experiment, result.experiment.seeds
    columns = {"Policy": list(result.runs)}
    for each in measures(result):
        means = (Mean.of(list(map(each.of, runs))) for runs in result.runs.values())
        columns[each.title] = [_cell(mean, each.form) for mean in means]
        if each.key == "reward":
            columns["Lead over baseline"] = [
                "" if policy == "baseline" else _cell(lead(result, policy, "baseline"), each.form, "+")
                for policy in result.runs
            ]
    columns = {title: cells for title, cells in columns.items() if any(cells)}
    title = f"{experiment.scenario.name}, {experiment.rounds:,} rounds"
    if isinstance(result.data, Network):
        title += f", {len(result.data.nodes):,} nodes, {len(result.data.links):,} links"
    note = f"Means over seeds {seeds[0]} to {seeds[-1]}, with 95% intervals."
    if len(seeds) == 1:
        note = f"Seed {seeds[0]} alone, so there are no intervals."
    rows = list(map(list, zip(*columns.values(), strict=True)))
    return Sheet(title, note, list(columns), rows, conclusions(result))
