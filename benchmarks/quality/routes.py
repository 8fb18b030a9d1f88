"""Prints the results for routes and outages: `python benchmarks/quality/routes.py [part ...]`, or all parts.

The part `tune` finds the rivals' options anew, in a quarter of an hour; the rest use `route_rivals.json`.
"""

import json
import sys
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from scenarios import REPORTED_SEEDS, Case
from threadpoolctl import threadpool_limits
from tuning import tune as tuned_options

from c3bandit.policies import Model
from c3bandit.policies.estimates import list_estimates
from c3bandit.protocol import Edge, Feedback, GraphPut, Observe, Recommend, Settings
from c3bandit.replay.game import play
from c3bandit.replay.players import Baseline, InProcess
from c3bandit.replay.rivals import make_rival

AUTO = "c3ucb-auto"
OPTIONS = Path(__file__).with_name("route_rivals.json")
RIVALS = {"overlay": "breaker", "payments": "liquidity-bounds"}
CASES = {
    "overlay": Case("overlay", 30_000),
    "overlay with counts": Case("overlay", 10_000, {"packets": 10_000}),
    "payments": Case("payments", 10_000),
}


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def tune():
    found = {name: tuned_options(RIVALS[case.simulator], case) for name, case in CASES.items()}
    OPTIONS.write_text(json.dumps(found, indent=1) + "\n")


def compare(simulator):
    options, rival = json.loads(OPTIONS.read_text()), RIVALS[simulator]
    row("World", "Player", "Regret a round", "Success", "Mean cost", "Route changes", "Regret ÷ the rival's")
    for name, case in CASES.items():
        if case.simulator == simulator:
            found = np.array(
                [
                    [(t.regret.mean(), t.success.mean(), np.nanmean(t.cost), t.changed.sum()) for t in traces]
                    for seed in REPORTED_SEEDS
                    for traces in [
                        play(
                            case.world(seed),
                            [InProcess(AUTO), make_rival(rival, options[name]), Baseline()],
                            case.rounds,
                        )
                    ]
                ]
            ).mean(0)
            for player, (regret, success, cost, changes) in zip(
                (AUTO, rival, "baseline"), found, strict=True
            ):
                figures = f"{regret:.2f}", f"{success:.2%}", f"{cost:.1f}", f"{changes:,.0f}"
                row(name, player, *figures, f"{regret / found[1, 0]:.2f}")


def overlay():
    compare("overlay")


def payments():
    compare("payments")


def noise():
    """No incidents, and new telemetry with each packet: the share of packets that change route."""

    class Forgetful(InProcess):
        def decide(self, round):
            return super().decide(round._replace(request=replace(round.request, current=None)))

    row("Error of ln latency", "With `current`", "Regret a packet", "Without", "Regret a packet")
    for error in (0.05, 0.2, 0.5):
        case = Case("overlay", 5_000, {"incidents": 0, "noise": error})
        games = [
            play(case.world(seed), [InProcess(AUTO), Forgetful(AUTO)], case.rounds)
            for seed in REPORTED_SEEDS[:4]
        ]
        found = np.mean([[(t.changed.mean(), t.regret.mean()) for t in traces] for traces in games], 0)
        row(str(error), *(text for share, regret in found for text in (f"{share:.2%}", f"{regret:.2f}")))


def network(links, **settings):
    model = Model(Settings("route", seed=0, **settings))
    model.apply(
        model.edit(
            GraphPut(False, [Edge(link, features, *ends) for link, (*ends, features) in enumerate(links)])
        )
    )
    return model


def report(rng, links, rates, sent=10_000):
    lost, left = {}, sent
    for link in links:
        lost[link] = int(rng.binomial(left, rates[link]))
        left -= lost[link]
    return {"sent": sent, "lost": lost}


def counts():
    """Reports of 10,000 packets over three links of a ring, which lose 0.01% to 5%, log-uniformly."""
    first, later = [], []
    for seed in range(301, 341):
        rng, model = np.random.default_rng(seed), network([(at, (at + 1) % 24, None) for at in range(24)])
        rates, is_due = np.exp(rng.uniform(np.log(1e-4), np.log(0.05), 24)), np.ones(24, bool)
        for number in range(400):
            shown = ((rng.integers(24) + np.arange(3)) % 24).tolist()
            model.apply(
                model.observe(Observe("m", decision_id=number, shown=shown, **report(rng, shown, rates)))
            )
            for each in list_estimates(model, "worst", 24).estimates:
                if each.failures >= 20 and each.id in shown:
                    ratios = np.array([1 - each.estimate, each.failures / each.trials]) / rates[each.id]
                    (first if is_due[each.id] else later).append(ratios)
                    is_due[each.id] = False
    for when, ratios in (("as the 20th loss comes", first), ("at any later report", later)):
        ours, raw = (abs(np.log(ratios)) < np.log(1.5)).mean(0)
        print(f"Within a factor of 1.5 {when}: {ours:.1%} of estimates, and {raw:.1%} of lost ÷ sent")


def brownout():
    """A flow's path of 10 ms starts to lose 2%, at a price of 1,000 ms, and the other path takes 20 ms."""
    for sent, is_placed in ((10_000, True), (10_000, False), (1_000_000, True)):
        taken = []
        for seed in range(301, 341):
            links = [(*ends, {"ms": 5 if "a" in ends else 10}) for ends in ("sa", "at", "sb", "bt")]
            rng, model, current = np.random.default_rng(seed), network(links, value=1_000, cost="ms"), None
            rates = np.exp(rng.uniform(np.log(1e-4), np.log(2e-3), 4))
            for number in range(-200, 20):
                rates[seed % 2] += 0.02 * (number == 0)
                request = Recommend("m", source="s", destination="t", current=current, decision_id=number)
                current = (decision := model.decide(request)).arms.ids
                if number >= 0 and 0 not in current:
                    break
                totals = report(rng, current, rates, sent)
                totals["lost"] = totals["lost"] if is_placed else sum(totals["lost"].values())
                model.learn(decision, Feedback("m", number, **totals))
            taken.append(number)
        place = "by link" if is_placed else "in all"
        print(f"{sent:,} packets, lost {place}: left after {min(taken)} to {max(taken)} reports")


if __name__ == "__main__":
    threadpool_limits(1)
    parts = {part.__name__: part for part in (overlay, payments, noise, counts, brownout)}
    for name in sys.argv[1:] or parts:
        (parts | {"tune": tune})[name]()
