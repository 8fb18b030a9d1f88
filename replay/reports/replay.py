"""The HTML pages of a replay and of the reproduction."""

import inspect
import math

from ...policies import POLICIES
from ..experiment import Result
from ..reproduction import Reproduction, against_draft, draft_figures, sheets
from ..rivals import RIVALS
from ..summary import Sheet, as_json, as_sheet, conclusions, measures, ranked, verdict
from ..verdict import Difference
from . import plots
from .html import Html, Span, conclusion, figure, figures, legend, page, section, spans, table, tag, terms

_TERMS = {
    "Round": "One decision, and the feedback on it.",
    "Seed": "Fixes a world and all its random draws. On one seed, every policy meets the same ones.",
    "± and 95% interval": "Where the mean over all possible seeds lies, with 95% confidence (Student's t).",
    "Lead": "One policy's reward less another's, taken seed by seed. The luck of a seed cancels in such a "
    "paired difference, so a lead can be sure though the two policies' own intervals overlap.",
}
_HARNESS = {
    "baseline": "What one would do without learning, such as the most popular items or the fewest hops.",
    "perfect": "Knows the true chances. It is a ceiling, and does not compete.",
}
_DRAFT_TERMS = {
    "Draft, difference": "The reward in the authors' draft, and how far this run lies from it.",
    "Li, Qin, Kveton, Monkey, Perfect Play": "The draft's names for the policies in brackets.",
    "Scale": "Multiplies c3ucb's exploration. It is chosen on other seeds than those that are reported.",
}


def _table(sheet: Sheet) -> list[Html]:
    return [table(sheet.header, sheet.rows), tag("p", sheet.note)]


def _span(name: str, lead: Difference) -> Span:
    half = "" if math.isnan(lead.high) else f" ± {lead.number(lead.high - lead.value)}"
    return Span(name, *lead, lead.number(lead.value, "+") + half)


def _leads(result: Result) -> list[Html]:
    best, leads = verdict(result)
    note = "Paired differences in reward. A lead is sure if its interval stays clear of the line at 0."
    rows = [_span(name, lead) for name, lead in leads.items()]
    return [section(f"How far {best} leads each of the others", spans(rows), tag("p", note))] if rows else []


def _meanings(*results: Result) -> dict[str, str]:
    """Of all that these results show."""
    meanings = {}
    for result in results:
        shown = as_sheet(result).header
        meanings |= {each.title: each.meaning for each in measures(result) if each.title in shown}
    meanings |= _TERMS
    names = (policy.partition(":")[0] for result in results for policy in result.runs)
    return meanings | {name: about for name in names if (about := _about(name))}


def _about(name: str) -> str:
    """A policy's module cites its paper, and a rival's class says what it does."""
    described = inspect.getmodule(POLICIES[name]) if name in POLICIES else RIVALS.get(name)
    about = _HARNESS.get(name) or (described and described.__doc__) or ""
    return about.partition("\n")[0].removeprefix(f"`{name}`: ").replace("`", "")


def _bands(result: Result) -> str:
    return " Bands are 95% intervals over seeds." if len(result.experiment.seeds) > 1 else ""


def _learning(result: Result) -> Html:
    lines, baseline = plots.lines_of(ranked(result)), result.runs["baseline"][0]
    note = f"The legend runs from the highest reward to the lowest.{_bands(result)}"
    drawn = [figure(plots.mean_reward(result, lines), "Reward a round, so far")]
    if math.isnan(baseline.regret[-1]):
        drawn.append(figure(plots.lead(result, lines), "Cumulative lead over the baseline"))
    else:
        drawn.append(figure(plots.regret(result, lines), "Cumulative regret"))
    if floor := baseline.floor:
        drawn.append(figure(plots.against_floor(result, lines, floor), "The same, on logarithmic axes"))
        note += f" In the long run no consistent policy stays under the floor of {floor:.3g}·ln t."
        lines["Lai-Robbins floor"] = plots.FLOOR
    return section("Learning", legend(lines), figures(*drawn), tag("p", note))


def _network(result: Result) -> list[Html]:
    firsts = {policy: runs[0] for policy, runs in result.runs.items()}
    if not (maps := [(run.reward[-1], policy, run.links) for policy, run in firsts.items() if run.links]):
        return []
    _, policy, links = max(maps)
    note = (
        "The learner with the highest reward on the first seed, over the last rounds. "
        "Each map has its own scale. Only one connected part is drawn, and of a large network its core."
    )
    drawn = map(figure, plots.network_maps(result.data, links), (f"Learned by {policy}", "The truth"))
    return [section("The network", figures(*drawn), tag("p", note))]


def replay_page(result: Result) -> str:
    sheet = as_sheet(result._replace(runs={policy: result.runs[policy] for policy in ranked(result)}))
    parameters = ", ".join(f"{name}={value}" for name, value in as_json(result)["parameters"].items()).lower()
    return page(
        "c3bandit replay",
        sheet.title,
        conclusion(*conclusions(result)),
        *_leads(result),
        section("Results", *_table(sheet)),
        _learning(result),
        *_network(result),
        terms(_meanings(result)),
        section("Run it again", tag("pre", result.experiment.command), tag("p", parameters)),
    )


def reproduction_page(reproduction: Reproduction) -> str:
    tables = {result.experiment.scenario.name: result for result in reproduction.tables}
    lines = plots.lines_of(policy for result in tables.values() for policy in result.runs)
    drawn = [
        figure(plots.total_reward(result, lines, draft_figures(result)), f"Cumulative reward on {name}")
        for name, result in tables.items()
    ]
    marks = "Triangles mark the draft's figures." if any(map(draft_figures, tables.values())) else ""
    return page(
        "C³-UCB, reproduced",
        "The two tables of the authors' experiment draft of 2015",
        conclusion(
            against_draft(reproduction),
            *(f"On {name}: {' '.join(conclusions(result))}" for name, result in tables.items()),
        ),
        *(section(sheet.title, *_table(sheet)) for sheet in sheets(reproduction)),
        section("Learning", legend(lines), figures(*drawn), tag("p", marks + _bands(reproduction.tables[0]))),
        terms(_DRAFT_TERMS | _meanings(*tables.values())),
        section("Run it again", tag("pre", reproduction.command)),
    )
