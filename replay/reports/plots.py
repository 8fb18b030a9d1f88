"""The plots of a result. Each is one panel, small enough to be read on a phone; the page adds the legend."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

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


class Line(NamedTuple):
    colour: str
    dashes: tuple[float, ...] = ()


Lines = Mapping[str, Line]

FLOOR = Line("#b00020", (6, 2, 1, 2))
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7b4fb3", "#8c5a2b", "#9aa300")
_DASHES = ((), (5, 1.5, 1, 1.5), (2, 1))
_REFERENCES = {"perfect": Line("#1c2430", (1, 1.5)), "baseline": Line("#5b6675", (4, 2))}
_HEALTH = LinearSegmentedColormap.from_list("health", ["#c1121f", "#f0a202", "#7fb8d6", "#14508c"])
_MOST_NODES = 250


def lines_of(policies: Iterable[str]) -> dict[str, Line]:
    """The first learners get the plainest lines."""
    policies = list(dict.fromkeys(policies))
    learners = [each for each in policies if each not in _REFERENCES]
    lines = {
        policy: Line(_COLOURS[at % len(_COLOURS)], _DASHES[at // len(_COLOURS) % len(_DASHES)])
        for at, policy in enumerate(learners)
    }
    return {policy: (lines | _REFERENCES)[policy] for policy in policies}


def _panel(height: float = 3.4) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(4.6, height), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color("#c5ccd6")
    axes.tick_params(colors="#5b6675", labelsize=10.5, length=0, which="both")
    axes.grid(color="#eceff3")
    axes.set_axisbelow(True)
    return figure, axes


def _curves(result: Result, lines: Lines, curve: Callable[[Run, Run], Floats]) -> tuple[Figure, Axes]:
    """`curve` is given a run, and the baseline's on the same seed."""
    (figure, axes), rounds, bands = _panel(), checkpoints(result.experiment.rounds), []
    for policy in reversed([each for each in lines if each in result.runs]):  # the first lies on top
        mean = Mean.of(list(map(curve, result.runs[policy], result.runs["baseline"])))
        colour, dashes = lines[policy]
        axes.plot(rounds, mean.value, color=colour, linestyle=(0, dashes), linewidth=1.5)
        bands.append((mean.low, mean.high, colour))
    axes.margins(x=0, y=0.08)
    axes.set_ylim(axes.get_ylim())  # the means set the scale, since a few seeds make wide bands
    for low, high, colour in bands:
        axes.fill_between(rounds, low, high, color=colour, alpha=min(0.11, 0.5 / len(bands)), linewidth=0)
    axes.set_xlabel("Rounds", color="#5b6675", fontsize=10.5)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_formatter(lambda value, _: f"{value:z,.7g}".replace("-", "−"))
    axes.locator_params("x", nbins=4, integer=True)
    return figure, axes


def mean_reward(result: Result, lines: Lines) -> Figure:
    """The first point is left out: it is a single round's reward, which would set the scale."""
    rounds = checkpoints(result.experiment.rounds)
    return _curves(result, lines, lambda run, _: np.append(np.nan, (run.reward / rounds)[1:]))[0]


def lead(result: Result, lines: Lines) -> Figure:
    return _curves(result, lines, lambda run, baseline: run.reward - baseline.reward)[0]


def regret(result: Result, lines: Lines) -> Figure:
    figure, axes = _curves(result, lines, lambda run, _: run.regret)
    axes.set_ylim(bottom=0)
    return figure


def against_floor(result: Result, lines: Lines, floor: float) -> Figure:
    """Regret on logarithmic axes, where linear regret is a line of slope 1 and c·ln t levels off."""
    rounds = checkpoints(result.experiment.rounds)
    figure, axes = _curves(result, lines, lambda run, _: run.regret)
    axes.plot(rounds, floor * np.log(rounds), color=FLOOR.colour, dashes=FLOOR.dashes)
    top = 2 * max(axes.get_ylim()[1], floor)
    axes.set(ylim=(floor, top), xlim=(rounds[-1] / 100, rounds[-1]), xscale="log", yscale="log")
    return figure


def total_reward(result: Result, lines: Lines, marks: Mapping[str, float]) -> Figure:
    """With a mark at the end for each policy's reference figure."""
    figure, axes = _curves(result, lines, lambda run, _: run.reward)
    for policy, mark in marks.items():
        axes.scatter(result.experiment.rounds, mark, color=lines[policy].colour, marker="<", clip_on=False)
    axes.set_ylim(0, max([axes.get_ylim()[1], *marks.values()]))
    return figure


def network_maps(network: Network, links: Links) -> list[Figure]:
    """The links as a policy has learned them, and the truth. Of a large network, the best-linked nodes."""
    graph: Any = nx.Graph(network.ends.tolist())
    graph = graph.subgraph(sorted(graph, key=graph.degree, reverse=True)[:_MOST_NODES])
    places = nx.kamada_kawai_layout(graph.subgraph(max(nx.connected_components(graph), key=len)))
    shown = [row for row, ends in enumerate(network.ends.tolist()) if all(end in places for end in ends)]
    segments = [[places[end] for end in network.ends[row]] for row in shown]

    def draw(chances: Floats) -> Figure:
        figure, axes = _panel(height=4.8)
        scale = Normalize(*np.quantile(chances[shown], (0.02, 0.98)))
        lines = LineCollection(segments, array=chances[shown], cmap=_HEALTH, norm=scale, linewidths=1.4)
        axes.add_collection(lines)
        axes.scatter(*np.transpose(list(places.values())), s=5, color="#1c2430", zorder=3)
        axes.set_axis_off()
        bar = figure.colorbar(
            lines, location="bottom", shrink=0.8, aspect=35, label="Chance that a link holds"
        )
        bar.ax.locator_params(nbins=4)
        return figure

    return [draw(chances) for chances in links]
