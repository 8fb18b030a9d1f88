"""What the commands that read or write files share: the table options, and the care of a user's files."""

import functools
import inspect
import math
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from ..protocol import Error
from ..protocol.errors import quote
from ..replay.readers.files import DataFile
from ..replay.readers.tables.layout import Layout

Log = Annotated[Path, Argument(help="Our decision log, dsjson, or a table of impressions.")]
ItemsFile = Annotated[Path | None, Option(help="For a table: the items that competed, with their features.")]
RewardRange = Annotated[
    tuple[float, float],
    Option(metavar="LOW HIGH", help="The log's worst and best reward; they become 0 and 1."),
]
DryRun = Annotated[bool, Option("--dry-run", help="Only read the file, and print what each column becomes.")]

_Texts = list[str] | None


def _columns(purpose: str) -> Any:
    return Option(metavar="NAME,...", help=purpose)


def _layout(
    column: _Texts = None,
    names: Annotated[str, _columns("The names of all columns, if there is no header.")] = "",
    ignore: Annotated[_Texts, _columns("Columns to leave out.")] = None,
    context: Annotated[_Texts, _columns("In a log: columns that describe the user or the moment.")] = None,
    feature: Annotated[_Texts, _columns("In a log: columns that describe the item.")] = None,
    text: Annotated[_Texts, _columns("Columns of categories, whatever they look like.")] = None,
    tags: Annotated[_Texts, _columns("Columns of lists, such as red,blue.")] = None,
    number: Annotated[_Texts, _columns("Columns of numbers; any other cell counts as empty.")] = None,
    decimal: Annotated[Literal["point", "comma"] | None, Option(help="The mark, if it is in doubt.")] = None,
    dates: Annotated[Literal["day-first", "month-first"] | None, Option(help="If that is in doubt.")] = None,
    quotes: Annotated[Literal["csv", "text"] | None, Option(help="Whether they enclose cells.")] = None,
    repeats: Annotated[
        Literal["first", "last", "merge"] | None, Option(help="What to keep where rows of one id differ.")
    ] = None,
) -> Layout:
    def split(values: _Texts) -> list[str]:
        return [name.strip() for value in values or () for name in value.split(",")]

    return Layout(
        column={
            role.strip().lower(): name.strip()
            for role, _, name in (each.partition("=") for each in column or ())
        },
        names=split([names]) if names else [],
        ignore=split(ignore),
        context=split(context),
        feature=split(feature),
        text=split(text),
        tags=split(tags),
        number=split(number),
        decimal=decimal,
        dates=dates,
        quotes=quotes,
        repeats=repeats,
    )


def reads_tables(*roles: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Gives a command the table options. It gets them as its parameter `layout`."""
    shared = dict(inspect.signature(_layout).parameters)
    about = Option(metavar="ROLE=NAME", help=f"The column that plays a role: {', '.join(roles)}. Repeatable.")
    shared["column"] = shared["column"].replace(annotation=Annotated[_Texts, about])

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            layout = _layout(**{name: given.pop(name) for name in shared})
            if not (all(layout.column.values()) and layout.column.keys() <= {*roles}):
                raise Error("invalid_request", f"--column takes ROLE=NAME, with a role of {', '.join(roles)}")
            command(**given, layout=layout)

        own = [each for each in inspect.signature(command).parameters.values() if each.name != "layout"]
        parameters = [*own, *shared.values()]
        vars(run)["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], object]]:
    """Gives the function to tell of the share that is done. The bar shows only on a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task(title, total=None)
        yield lambda share: progress.update(task, total=1, completed=share)


@contextmanager
def reading(path: Path | str, layout: Layout) -> Iterator[DataFile]:
    with progress_bar("Reading") as progress:
        yield DataFile(Path(path), layout=layout, progress=progress)


@contextmanager
def reading_log(
    log: Path, items: Path | None, reward_range: tuple[float, float], layout: Layout
) -> Iterator[Any]:
    from ..replay.readers.logs.events import Source

    if not 0 < reward_range[1] - reward_range[0] < math.inf:
        raise Error("invalid_request", "--reward-range takes the lowest reward, then a higher one")
    with progress_bar("Reading the log") as progress:
        yield Source(log, items, reward_range, layout=layout, progress=progress)


def describe(file: DataFile, result: str = "", is_dry_run: bool = False, notes: bool = True) -> None:
    """Each column with what it became and an example, then the notes. For a dry run, this is the output."""
    rows = [
        (name if name.isprintable() else quote(str(name)), use, "" if example == "" else quote(example))
        for name, (use, example) in file.columns.items()
        if example != "" or getattr(name, "declared", "") != "unnamed"
    ]
    rows = rows and [("column", "read as", "example"), *rows]
    widths = [max((len(row[at]) for row in rows), default=0) for at in (0, 1)]
    lines = [f"{name:{widths[0]}}  {use:{widths[1]}}  {example}".rstrip() for name, use, example in rows]
    for line in filter(None, (*lines, *file.notes * notes, result)):
        print(line, file=sys.stdout if is_dry_run else sys.stderr)


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | str | None] = ()) -> None:
    """Before the work starts: each output can be written, and is neither an input nor another output."""
    taken = [_content(Path(each)) for each in inputs if each]
    for output in filter(None, outputs):
        try:
            _check_output(output, taken)
        except OSError as error:
            raise Error("invalid_request", f"Cannot write {output}: {error.strerror}") from None
        taken.append(output)


def _check_output(output: Path, taken: list[Path]) -> None:
    exists, target = output.exists(), output.resolve()
    if exists and not (output.is_file() or output.is_dir()):
        return  # a pipe or a device
    for other in taken:
        if target == other.resolve() or (exists and other.exists() and output.samefile(other)):
            raise Error("invalid_request", f"Writing {output} would overwrite {other}; name another file")
    if not target.parent.is_dir():
        raise Error("not_found", f"Cannot write {output}: there is no folder {output.parent}")
    with output.open("ab") if exists else tempfile.TemporaryFile(dir=target.parent):
        pass


def _content(path: Path) -> Path:
    return path / DataFile(path).member if path.is_dir() else path


def write_whole(path: Path, data: bytes) -> None:
    """A file is replaced only once the new one is whole and on disk."""
    if path.exists() and not path.is_file():  # a pipe or a device
        path.write_bytes(data)
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.part")
    try:
        with draft.open("wb") as output:
            if target.exists():
                shutil.copymode(target, draft)
            output.write(data)
            output.flush()
            os.fsync(output.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    finally:
        draft.unlink(missing_ok=True)
