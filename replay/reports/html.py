"""The shell of a self-contained HTML page, and its parts. Any text that is not `Html` is escaped."""

import base64
import html
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from matplotlib.figure import Figure


class Html(str):
    """Markup that is safe as it is."""


def tag(name: str, /, *children: str, **attributes: str) -> Html:
    """An element. Write the attribute `class` as `class_`."""
    pairs = "".join(f' {key.rstrip("_")}="{html.escape(value)}"' for key, value in attributes.items())
    inner = "".join(child if isinstance(child, Html) else html.escape(child) for child in children)
    return Html(f"<{name}{pairs}>" if name in ("img", "meta") else f"<{name}{pairs}>{inner}</{name}>")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Html:
    """The first column names each row, and the others hold figures."""
    head = tag("thead", tag("tr", *(tag("th", cell) for cell in header)))
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))
    return tag("div", tag("table", head, body), class_="scroll")


def figure(plot: Figure, caption: str) -> Html:
    picture = io.BytesIO()
    plot.savefig(picture, format="svg", metadata={"Date": None})
    source = "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
    return tag("figure", tag("img", src=source, alt=caption), tag("figcaption", caption))


def section(title: str, *parts: str) -> Html:
    return tag("section", tag("h2", title), *parts)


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
