"""Findings as one self-contained HTML page."""

from matplotlib.figure import Figure

from ..evaluation.run import Findings
from .findings import FIGURES, LOGGED, cells, others, summary
from .html import figure, page, section, table, tag
from .plots import COLOURS, panels

_METHOD = (
    "Each policy answered every logged decision, having learned only from the decisions before it. The "
    "estimate is a click model's value of those answers, corrected by the weighted outcomes of the items "
    "that users examined. It assumes that a click on an item does not depend on the item's neighbours."
)
_OTHERS = (
    "These assume less, but count a decision only as far as the logged list agrees with the policy's from "
    "the top. With many items they seldom have the data."
)


def render(log_name: str, findings: Findings) -> str:
    rest = [(policy, name, *cells(found)) for policy, name, found in others(findings)]
    sections = [
        section(
            "What each policy would have earned",
            table(("policy", *FIGURES), [(name, *cells(found)) for name, found in summary(findings)]),
            figure(
                _intervals(findings),
                "Estimates with their 95% intervals. The dashed line is what the log earned.",
            ),
            tag("p", _METHOD),
        ),
        section("Other estimators", table(("policy", "estimator", *FIGURES), rest), tag("p", _OTHERS)),
    ]
    if findings.notes:
        sections.insert(1, section("About the log", *(tag("p", note) for note in findings.notes)))
    return page("Offline evaluation", f"{log_name}: {findings.decisions:,} decisions scored", *sections)


def _intervals(findings: Findings) -> Figure:
    rows = summary(findings)
    plot, [axes] = panels(1, height=0.9 + 0.4 * len(rows))
    for at, (name, found) in enumerate(rows):
        if found.estimate is not None and found.interval:
            colour = "#5b6675" if name == LOGGED else COLOURS[0]
            axes.plot(found.interval, (at, at), color=colour, linewidth=2.5)
            axes.plot(found.estimate, at, "o", color=colour, markersize=8)
    if findings.logged.estimate is not None:
        axes.axvline(findings.logged.estimate, color="#5b6675", linestyle="--", linewidth=1)
    axes.set_yticks(range(len(rows)), [name for name, _ in rows], parse_math=False)
    axes.set(xlabel="reward a decision", ylim=(len(rows) - 0.5, -0.5), xlim=(0, None))
    return plot
