"""The HTML pages of a replay and of the reproduction."""

from ..experiment import Result
from ..reproduction import DRAFT, Reproduction, sheets
from ..summary import Sheet, as_json, as_sheet
from . import plots
from .html import Html, figure, page, section, table, tag


def _sheet(title: str, sheet: Sheet) -> Html:
    return section(title, table(sheet.header, sheet.rows), tag("p", sheet.note))


def replay_page(result: Result) -> str:
    sheet, first_runs = as_sheet(result), {policy: runs[0] for policy, runs in result.runs.items()}
    caption = "Every policy meets the same draws."
    if len(result.experiment.seeds) > 1:
        caption += " Bands are 95% intervals over seeds."
    curves = [figure(plots.curves(result), caption)]
    if floor := first_runs["baseline"].floor:
        caption = f"In the long run no consistent policy stays under {floor:.3g}·ln t. In a short one it may."
        curves.append(figure(plots.against_floor(result, floor), caption))
    sections = [_sheet("Results", sheet), section("Learning", *curves)]

    if maps := [(run.reward[-1], policy, run.links) for policy, run in first_runs.items() if run.links]:
        _, policy, links = max(maps)
        caption = (
            "The learner with the highest reward on the first seed, over the last rounds. "
            "Each side has its own scale. Only one connected part is drawn, and of a large network its core."
        )
        sections.append(
            section("The network", figure(plots.network_maps(result.data, links, policy), caption))
        )

    parameters = ", ".join(f"{name}={value}" for name, value in as_json(result)["parameters"].items()).lower()
    sections.append(section("Run it again", tag("pre", result.experiment.command), tag("p", parameters)))
    return page("c3bandit replay", sheet.title, *sections)


def reproduction_page(reproduction: Reproduction) -> str:
    results = [reproduction.tuning, *reproduction.tables]
    plot = plots.rewards(reproduction.tables, list(DRAFT.values()))
    return page(
        "C³-UCB, reproduced",
        "The two tables of the authors' experiment draft of 2015",
        *(_sheet(sheet.title, sheet) for sheet in sheets(reproduction)),
        section("Learning", figure(plot, "Triangles mark the draft's figures. Bands are 95% intervals.")),
        section("Run it again", tag("pre", "\n\n".join(each.experiment.command for each in results))),
    )
