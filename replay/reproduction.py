"""The two tables of the C³-UCB authors' experiment draft of 2015, run again."""

import shlex
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .experiment import Experiment, Result
from .readers.network import Network
from .simulators.isp import Isp
from .simulators.movielens import MovieLens
from .summary import Sheet, as_json, as_sheet

NAMES = {
    "c3ucb": "Li",
    "c2ucb": "Qin",
    "combcascade": "Kveton",
    "random": "Monkey",
    "perfect": "Perfect Play",
}
DRAFT = {
    "movielens": {"c3ucb": 4_342.73, "c2ucb": 4_323.26, "combcascade": 1_787.81, "random": 1_765.41},
    "isp": {"c3ucb": 7_676.54, "c2ucb": 7_165.70, "combcascade": 5_468.97, "random": 5_428.52},
}
"""The cumulative rewards that the draft gives."""

SCALES = (0.01, 0.03, 0.1, 0.3)
_TUNING_SEEDS = 3
_CLOSE = 0.1
_AS_1221 = 3_726, 4_510  # nodes and links
_MOVIELENS_USERS = (138_493, 610, 671, 943, 6_040, 69_878, 162_541, 200_948)  # in each release, 20M first


class Reproduction(NamedTuple):
    tuning: Result  # of c3ucb's scale on MovieLens, on seeds that follow the reported ones
    tables: list[Result]
    command: str


def reproduce(
    run: Callable[[Experiment], Result],
    seeds: range,
    ratings: str | None = None,
    network: str | None = None,
    more_policies: Sequence[str] = (),
    rounds: int = 0,
) -> Reproduction:
    """Choose a scale on other seeds, then play both tables."""
    movies = Experiment(MovieLens(unseen=0), [*NAMES, *more_policies], rounds, seeds, ratings)
    routes = movies._replace(scenario=Isp(), data=network).checked()
    routes.scenario.read(network)  # a bad file should not wait for the first table

    scaled = [f"c3ucb:scale={scale}" for scale in SCALES]
    tuning = run(movies._replace(policies=scaled, seeds=range(seeds.stop, seeds.stop + _TUNING_SEEDS)))
    best = max(scaled, key=lambda policy: _reward(tuning, policy))
    tables = [run(movies._replace(policies=[*movies.policies, best])), run(routes)]
    options = [
        ("--ratings", ratings),
        ("--network", network),
        *(("--policy", each) for each in more_policies),
    ]
    options += [("--rounds", rounds), ("--seeds", len(seeds)), ("--seed", seeds.start)]
    words = [str(word) for option in options if option[1] for word in option]
    return Reproduction(tuning, tables, shlex.join(["c3bandit", "reproduce", *words]))


def mismatch(result: Result) -> str | None:
    """Why a table cannot be compared with the draft's, if it cannot."""
    experiment, reasons = result.experiment, []
    if experiment.rounds != (rounds := experiment.scenario.default_rounds):
        reasons.append(f"{rounds:,} rounds, not {experiment.rounds:,}")
    if isinstance(result.data, Network):
        if (len(result.data.nodes), len(result.data.links)) != _AS_1221:
            reasons.append("Rocketfuel's 1221.cch, not this network")
    elif result.data.shape[0] not in _MOVIELENS_USERS:
        reasons.append("MovieLens, not these ratings")
    return f"its figures are for {', and for '.join(reasons)}" if reasons else None


def draft_figures(result: Result) -> dict[str, float]:
    """By policy, with any options. There are none for a table that cannot be compared."""
    draft = {} if mismatch(result) else DRAFT[result.experiment.scenario.name]
    return {policy: draft[name] for policy in result.runs if (name := policy.partition(":")[0]) in draft}


def _differences(result: Result) -> dict[str, float]:
    return {policy: _reward(result, policy) / theirs - 1 for policy, theirs in draft_figures(result).items()}


def _beside_draft(result: Result) -> str:
    if why := mismatch(result):
        return f"Not compared with the draft: {why}."
    differences = _differences(result)
    furthest = max(differences, key=lambda policy: abs(differences[policy]))
    close = sum(abs(each) <= _CLOSE for each in differences.values())
    return (
        f"{close} of {len(differences)} rewards lie within {_CLOSE:.0%} of the draft's, "
        f"and the furthest is that of {furthest}, at {differences[furthest]:+.0%}."
    )


def against_draft(reproduction: Reproduction) -> str:
    return " ".join(
        f"On {each.experiment.scenario.name}: {_beside_draft(each)}" for each in reproduction.tables
    )


def document(reproduction: Reproduction) -> dict[str, Any]:
    """As `replay` gives each table in JSON, with the draft's name and figure beside each policy."""
    tables = []
    for result in reproduction.tables:
        table, draft, differences = as_json(result), draft_figures(result), _differences(result)
        for row in table["results"]:
            policy = row["policy"]
            row |= {
                "name": NAMES.get(policy),
                "draft": draft.get(policy),
                "difference": differences.get(policy),
            }
        tables.append(table | {"not_compared": mismatch(result)})
    return {
        "command": reproduction.command,
        "conclusion": against_draft(reproduction),
        "tables": tables,
        "tuning": as_json(reproduction.tuning),
    }


def _sheet(result: Result) -> Sheet:
    sheet, draft, differences = as_sheet(result), draft_figures(result), _differences(result)
    rows = []
    for policy, reward, *rest in sheet.rows:
        beside = [f"{draft[policy]:,.0f}", f"{differences[policy]:+.1%}"] if policy in draft else ["", ""]
        name = f"{NAMES[policy]} ({policy})" if policy in NAMES else policy
        rows.append([name, reward, *(beside if draft else ()), *rest])
    header = [*sheet.header[:2], *(("Draft", "Difference") if draft else ()), *sheet.header[2:]]
    note = f"{sheet.note} {_beside_draft(result)}"
    if draft and not isinstance(result.data, Network) and result.data.shape[0] != _MOVIELENS_USERS[0]:
        note += " The draft used MovieLens 20M, and this is another release."
    return sheet._replace(header=header, rows=rows, note=note)


def sheets(reproduction: Reproduction) -> list[Sheet]:
    """Both tables beside the draft's figures, and then the choice of the scale."""
    tuning = as_sheet(reproduction.tuning)._replace(title="Choosing the scale on movielens", conclusions=())
    return [*map(_sheet, reproduction.tables), tuning]


def _reward(result: Result, policy: str) -> float:
    return float(np.mean([run.reward[-1] for run in result.runs[policy]]))
