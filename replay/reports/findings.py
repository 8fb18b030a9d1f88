"""Findings as rows of text, for the terminal and the report."""

from rich.console import Console
from rich.table import Column, Table

from ..evaluation.estimators import DEFAULT
from ..evaluation.run import Findings
from ..evaluation.sums import Estimate

LOGGED = "(as logged)"
FIGURES = ("estimate", "95% interval", "effective sample")


def cells(found: Estimate) -> tuple[str, str, str]:
    sample = f"{found.effective_sample_size:,.0f}"
    if found.estimate is None or found.interval is None:
        return "none", "too little data", sample
    digits = 3 if found.interval[1] >= 0.1 else 5
    return f"{found.estimate:.{digits}f}", "{:.{n}f} to {:.{n}f}".format(*found.interval, n=digits), sample


def summary(findings: Findings) -> list[tuple[str, Estimate]]:
    return [*((result.policy, result) for result in findings.results), (LOGGED, findings.logged)]


def others(findings: Findings) -> list[tuple[str, str, Estimate]]:
    """The policy, the estimator and its figures, for all but the default."""
    return [
        (result.policy, name, found)
        for result in findings.results
        for name, found in result.estimators.items()
        if name != DEFAULT
    ]


def print_table(findings: Findings) -> None:
    figures = (Column(title, justify="right") for title in FIGURES)
    table = Table("policy", "estimator", *figures, box=None, pad_edge=False)
    for name, found in summary(findings):
        table.add_row(name, "mean" if name == LOGGED else DEFAULT, *cells(found))
    table.add_row()
    for policy, name, found in others(findings):
        table.add_row(policy, name, *cells(found), style="dim")
    console = Console(width=1_000, markup=False, emoji=False, highlight=False)  # nothing is cut short
    console.print(f"Reward a decision, from {findings.decisions:,} decisions\n", table)
