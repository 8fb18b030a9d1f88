"""The shell of a self-contained HTML page, and its parts. Any text that is not `Html` is escaped."""

import base64
import html
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure


class Html(str):
    """Markup that is safe as it is."""


def tag(name: str, /, *children: str, **attributes: str) -> Html:
    """An element. Write the attribute `class` as `class_`, and `data-x` as `data_x`."""
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{html.escape(value)}"' for key, value in attributes.items()
    )
    inner = "".join(child if isinstance(child, Html) else html.escape(child) for child in children)
    return Html(f"<{name}{pairs}>" if name in ("img", "meta") else f"<{name}{pairs}>{inner}</{name}>")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Html:
    """The first column names each row, and the others hold figures. On a phone, a row becomes a block."""

    def row(cells: Sequence[str]) -> Html:
        return tag(
            "tr", *(tag("td", cell, data_title=title) for title, cell in zip(header, cells, strict=True))
        )

    head = tag("thead", tag("tr", *(tag("th", title) for title in header)))
    return tag("table", head, tag("tbody", *map(row, rows)), class_="wide" if len(header) > 5 else "")


def figure(plot: Figure, caption: str) -> Html:
    picture = io.BytesIO()
    plot.savefig(picture, format="svg", metadata={"Date": None})
    source = "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
    return tag("figure", tag("figcaption", caption), tag("img", src=source, alt=caption))


def figures(*parts: Html) -> Html:
    """Side by side where there is room."""
    return tag("div", *parts, class_="figures")


def legend(lines: Mapping[str, tuple[str, Sequence[float]]]) -> Html:
    """Each name with its line's colour and dashes. It is text, so it wraps at any width."""

    def entry(name: str, colour: str, dashes: Sequence[float]) -> Html:
        pattern = " ".join(str(2 * each) for each in dashes)
        line = tag("line", x2="100%", y1="50%", y2="50%", stroke=colour, stroke_dasharray=pattern)
        return tag("li", tag("svg", line), name)

    return tag("ul", *(entry(name, *style) for name, style in lines.items()), class_="legend")


class Span(NamedTuple):
    """A difference with its interval, which is NaN if there is none."""

    name: str
    value: float
    low: float
    high: float
    text: str


def spans(rows: Sequence[Span]) -> Html:
    """Intervals on one scale, against a mark at 0."""
    ends = [0.0, *(end for row in rows for end in row[1:4] if not math.isnan(end))]
    start, length = min(ends), max(ends) - min(ends) or 1

    def at(value: float) -> str:
        return f"{3 + 94 * (value - start) / length:.1f}%"

    def line(row: Span) -> Html:
        zero = tag("line", x1=at(0), x2=at(0), y2="100%", class_="zero")
        bar = "" if math.isnan(row.low) else tag("line", x1=at(row.low), x2=at(row.high), y1="50%", y2="50%")
        picture = tag("svg", zero, bar, tag("circle", cx=at(row.value), cy="50%", r="5"))
        tone = "ahead" if row.low > 0 else "behind" if row.high < 0 else ""
        return tag("li", tag("b", row.name), picture, tag("span", row.text), class_=tone)

    return tag("ul", *map(line, rows), class_="spans")


def section(title: str, *parts: str) -> Html:
    return tag("section", tag("h2", title), *parts)


def conclusion(*paragraphs: str) -> Html:
    return tag("section", *(tag("p", each) for each in paragraphs), class_="conclusion")


def terms(meanings: Mapping[str, str]) -> Html:
    entries = (tag("div", tag("dt", term), tag("dd", meaning)) for term, meaning in meanings.items())
    return section("What the terms mean", tag("dl", *entries))


def page(title: str, subtitle: str, *sections: Html) -> str:
    """A whole page, which loads nothing from elsewhere and runs no script."""
    style = Html(Path(__file__).with_name("page.css").read_text("utf-8"))
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", style),
    )
    header = tag("header", tag("h1", title), tag("p", subtitle))
    return "<!doctype html>\n" + tag("html", head, tag("body", header, *sections), lang="en")
