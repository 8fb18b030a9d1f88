"""Findings as one self-contained HTML page."""

from ..evaluation.leads import LOGGED
from ..evaluation.run import Findings
from .findings import FIGURES, cells, conclusions, leads_over_log, others, summary, verdict
from .html import Html, Span, conclusion, page, section, spans, table, tag, terms

_TERMS = {
    "Estimate": "The mean reward a decision that the policy would have earned. It answered every logged "
    "decision, having learned only from the decisions before it.",
    "Reward": "The model's objective. By default a list with a click earns 1, so the mean is a click rate.",
    LOGGED: "What the logged decisions really earned.",
    "95% interval": "Where the true figure lies, with 95% confidence.",
    "Lead": "One estimate less another. Both come from the same decisions, so much of their noise cancels in "
    "this paired difference, and it can be sure though their own intervals overlap.",
    "Effective sample": "How many plain decisions the weighted log is worth for this policy.",
    "doubly-robust": "The main estimator: a click model's value of the policy's lists, corrected by the "
    "weighted outcomes of the items that users examined. It assumes that a click on an item does not depend "
    "on the item's neighbours.",
    "ips, snips": "Inverse propensity scoring, plain and self-normalised. They count a decision only if the "
    "whole logged list is the policy's.",
    "rips": "Counts a decision as far as the two lists agree from the top.",
    "replay": "As ips, but it keeps or drops each decision by lot.",
}
_OTHERS = "These assume less than doubly-robust, but with many items they seldom have the data."
_CLEAR = (
    "Paired differences in reward a decision. A lead is sure if its interval stays clear of the line at 0."
)


def _leads(findings: Findings) -> list[Html]:
    best, over_rivals = verdict(findings)
    parts = []
    for title, leads in (
        (f"How far {best} leads each of the others", over_rivals),
        ("How far each policy leads what was logged", leads_over_log(findings)),
    ):
        rows = [
            Span(name, *lead, f"{lead.number(lead.value, '+')} ({lead.interval})")
            for name, lead in leads.items()
        ]
        parts += [section(title, spans(rows), tag("p", _CLEAR))] if rows else []
    return parts


def render(log_name: str, findings: Findings, command: str) -> str:
    main = table(("policy", *FIGURES), [(name, *cells(found)) for name, found in summary(findings)])
    rest = [(f"{policy}, by {name}", *cells(found)) for policy, name, found in others(findings)]
    notes = [section("About the log", *(tag("p", note) for note in findings.notes))] if findings.notes else []
    return page(
        "Offline evaluation",
        f"{log_name}: {findings.decisions:,} decisions scored",
        conclusion(*conclusions(findings)),
        *_leads(findings),
        section("What each policy would have earned", main),
        *notes,
        section("Other estimators", table(("policy", *FIGURES), rest), tag("p", _OTHERS)),
        terms(_TERMS),
        section("Run it again", tag("pre", command)),
    )
