"""The plots of a result."""

from collections.abc import Callable
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure

from ...policies.numeric.arrays import Floats
from ..experiment import Result
from ..measures import Links, Mean, Run, checkpoints
from ..readers.network import Network

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7b4fb3", "#8c5a2b", "#9aa300")
_REFERENCES = {"perfect": ("#1c2430", ":"), "baseline": ("#5b6675", "--")}
_HEALTH = LinearSegmentedColormap.from_list("health", ["#c1121f", "#f0a202", "#7fb8d6", "#14508c"])
_MOST_NODES = 250


def panels(count: int, height: float = 3.9) -> tuple[Figure, list[Axes]]:
    """A figure as wide as a page, with quiet axes side by side."""
    figure = Figure(figsize=(10.5, height), layout="constrained")
    row = list(figure.subplots(1, count, squeeze=False)[0])
    for axes in row:
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color("#c5ccd6")
        axes.tick_params(colors="#5b6675", labelsize=9, length=0, which="both")
        axes.grid(color="#eceff3")
        axes.set_axisbelow(True)
    return figure, row


def _draw(axes: Axes, result: Result, title: str, curve: Callable[[Run], Floats]) -> None:
    rounds = checkpoints(result.experiment.rounds)
    learners = [policy for policy in result.runs if policy not in _REFERENCES]
    bands = []
    for policy, runs in result.runs.items():
        turn, at = divmod(learners.index(policy) if policy in learners else 0, len(COLOURS))
        colour, dashes = _REFERENCES.get(policy, (COLOURS[at], "-." if turn else "-"))
        mean = Mean.of([curve(run) for run in runs])
        axes.plot(rounds, mean.value, dashes, color=colour, linewidth=1.7, label=policy.replace("$", r"\$"))
        bands.append((mean.low, mean.high, colour))
    axes.margins(x=0, y=0.08)
    axes.set_ylim(axes.get_ylim())  # the means set the scale, since a few seeds make wide bands
    for low, high, colour in bands:
        axes.fill_between(rounds, low, high, color=colour, alpha=0.11, linewidth=0)
    axes.set_title(title, loc="left", fontsize=11)
    axes.set_xlabel("Rounds", color="#5b6675", fontsize=9)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.locator_params("x", nbins=5, integer=True)


def _legend(figure: Figure, axes: Axes) -> None:
    figure.legend(handles=axes.get_lines(), loc="outside lower center", ncols=7, frameon=False, fontsize=9)


def curves(result: Result) -> Figure:
    """The mean reward so far, beside the regret or, where that is not known, the lead over the baseline."""
    rounds, baseline = checkpoints(result.experiment.rounds), result.runs["baseline"]
    figure, (left, right) = panels(2)
    # The first point is a single round's reward, which would set the scale.
    _draw(left, result, "Reward a round, so far", lambda run: np.append(np.nan, (run.reward / rounds)[1:]))
    if np.isnan(baseline[0].regret[-1]):
        leads = {
            policy: [
                run._replace(reward=run.reward - base.reward)
                for run, base in zip(runs, baseline, strict=True)
            ]
            for policy, runs in result.runs.items()
        }
        _draw(right, result._replace(runs=leads), "Cumulative lead over the baseline", lambda run: run.reward)
    else:
        _draw(right, result, "Cumulative regret", lambda run: run.regret)
        right.set_ylim(bottom=0)
    _legend(figure, right)
    return figure


def against_floor(result: Result, floor: float) -> Figure:
    """Regret on logarithmic axes, where linear regret is a line of slope 1 and c·ln t levels off."""
    rounds = checkpoints(result.experiment.rounds)
    figure, (axes,) = panels(1)
    _draw(axes, result, "Cumulative regret, on logarithmic axes", lambda run: run.regret)
    axes.plot(rounds, floor * np.log(rounds), color="#b00020", dashes=(6, 2, 1, 2), label="Lai-Robbins floor")
    top = 2 * max(axes.get_ylim()[1], floor)
    axes.set(ylim=(floor, top), xlim=(rounds[-1] / 100, rounds[-1]), xscale="log", yscale="log")
    _legend(figure, axes)
    return figure


def rewards(results: list[Result], marks: list[dict[str, float]]) -> Figure:
    """Each result's cumulative reward, with a mark at the end for each policy's reference figure."""
    figure, row = panels(len(results))
    for axes, result, marked in zip(row, results, marks, strict=True):
        end = result.experiment.rounds
        _draw(axes, result, f"Cumulative reward on {result.experiment.scenario.name}", lambda run: run.reward)
        for line, policy in zip(list(axes.get_lines()), result.runs, strict=True):
            if policy in marked:
                axes.scatter(end, marked[policy], color=line.get_color(), marker="<", clip_on=False)
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.set_ylim(bottom=0)
    _legend(figure, row[0])
    return figure


def network_maps(network: Network, links: Links, policy: str) -> Figure:
    """The links as a policy has learned them, beside the truth. Of a large network, the best-linked nodes."""
    graph: Any = nx.Graph(network.ends.tolist())
    graph = graph.subgraph(sorted(graph, key=graph.degree, reverse=True)[:_MOST_NODES])
    places = nx.kamada_kawai_layout(graph.subgraph(max(nx.connected_components(graph), key=len)))
    shown = [row for row, ends in enumerate(network.ends.tolist()) if all(end in places for end in ends)]
    segments = [[places[end] for end in network.ends[row]] for row in shown]

    figure, row = panels(2, height=5.4)
    titles = ("Learned by " + policy.replace("$", r"\$"), "The truth")
    for axes, title, chances in zip(row, titles, links, strict=True):
        scale = Normalize(*np.quantile(chances[shown], (0.02, 0.98)))
        lines = LineCollection(segments, array=chances[shown], cmap=_HEALTH, norm=scale, linewidths=1.4)
        axes.add_collection(lines)
        axes.scatter(*np.transpose(list(places.values())), s=5, color="#1c2430", zorder=3)
        axes.set_title(title, loc="left", fontsize=11)
        axes.set_axis_off()
        figure.colorbar(lines, location="bottom", shrink=0.6, aspect=35, label="Chance that a link holds")
    return figure
