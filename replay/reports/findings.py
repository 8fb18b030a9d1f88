"""Findings as rows of text, for the terminal and the report."""

from rich.console import Console
from rich.table import Column, Table

from ..evaluation.estimators import DEFAULT
from ..evaluation.leads import LOGGED, Lead
from ..evaluation.run import Findings
from ..evaluation.sums import Estimate
from ..verdict import Difference, Verdict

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


def _difference(lead: Lead) -> Difference:
    return Difference(lead.estimate, *lead.interval)


def verdict(findings: Findings) -> Verdict:
    """Among the policies that have an estimate."""
    best = max((each for each in findings.results if each.interval), key=lambda each: each.estimate or 0)
    leads = sorted(best.leads.items(), key=lambda each: each[1].estimate)
    return Verdict(best.policy, {name: _difference(lead) for name, lead in leads if name != LOGGED})


def leads_over_log(findings: Findings) -> dict[str, Difference]:
    return {each.policy: _difference(each.leads[LOGGED]) for each in findings.results if LOGGED in each.leads}


def conclusions(findings: Findings) -> list[str]:
    found = verdict(findings)
    sentences = [found.sentence("reward a decision")] if found.leads else []
    if lead := leads_over_log(findings).get(found.best):
        if lead.low > 0 or lead.high < 0:
            claim = f"{found.best} would have earned {'more' if lead.low > 0 else 'less'} than was logged"
        else:
            claim = f"The data cannot tell whether {found.best} would have earned more than was logged"
        sentences.append(f"{claim}: the difference is {lead} a decision.")
    if refused := [each.policy for each in findings.results if not each.interval]:
        sentences.append(f"The log gives no estimate for {', '.join(refused)}.")
    return sentences or [f"The log is too short to compare {found.best} with anything."]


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
    console.print("", *conclusions(findings), sep="\n")
