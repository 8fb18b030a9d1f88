"""Opening a user's file, so that whatever is wrong with it is reported under its name."""

import io
import zipfile
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from pathlib import Path, PurePath
from typing import IO, Any, TypeVar

import msgspec
from xopen import xopen

from ...protocol import Error
from .tables.layout import Layout

T = TypeVar("T")

_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_MOVIELENS = ("ratings.csv", "ratings.dat", "u.data")


def unreadable(file: object, why: object, line: int = 0, unit: str = "line") -> Error:
    return Error("unsupported_format", f"{file}{f', {unit} {line}' if line else ''}: {why}")


def _unwatched(share: float) -> None:
    """Nobody follows the progress."""


@dataclass
class DataFile:
    """A user's file, how to read it, and what its reader has to tell.

    It may be compressed, or be a folder or a zip that holds one file or a MovieLens release.
    """

    path: Path
    _: KW_ONLY
    layout: Layout = field(default_factory=Layout)
    progress: Callable[[float], object] = _unwatched
    notes: list[str] = field(default_factory=list)
    columns: dict[str, tuple[str, Any]] = field(default_factory=dict)  # what each became, and an example
    unit: str = "line"  # what a refusal counts; Parquet and a JSON array have rows

    @staticmethod
    def of(file: "Readable") -> "DataFile":
        return file if isinstance(file, DataFile) else DataFile(Path(file))

    def __str__(self) -> str:
        return str(self.path)

    def refusal(self, line: int, cause: object) -> Error:
        return unreadable(self.path, cause, line, self.unit)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    @cached_property
    def member(self) -> str:
        """The file to read within a folder or a zip, else nothing."""
        path = self.path
        if path.suffix.lower() in _WORKBOOKS:
            raise self.refusal(0, "this is a workbook; save its sheet as CSV")
        if path.is_dir():
            inside = (*path.glob("*"), *path.glob("*/*"))
            return self._pick(str(each.relative_to(path)) for each in inside if each.is_file())
        if path.suffix.lower() == ".zip":
            with self._explained(), zipfile.ZipFile(path) as archive:
                return self._pick(each.filename for each in archive.infolist() if not each.is_dir())
        return ""

    def _pick(self, names: Iterable[str]) -> str:
        files = sorted(name for name in names if not PurePath(name).name.startswith("."))
        found = [name for name in files if PurePath(name).name.lower() in _MOVIELENS] or files
        if len(found) != 1:
            raise self.refusal(0, f"it holds {len(found)} files that could be meant; give the one to read")
        return found[0]

    @property
    def suffix(self) -> str:
        """That of the content, in lower case."""
        name = PurePath((self.member or self.path.name).lower())
        return name.with_suffix("").suffix if name.suffix in _COMPRESSED else name.suffix

    @cached_property
    def _piped(self) -> bytes:
        """A pipe can be read only once."""
        return self.path.read_bytes()

    @contextmanager
    def open(self) -> Iterator[tuple[IO[bytes], Callable[[], float]]]:
        """The content, and a way to ask what share of it has been read."""
        with self._explained(), ExitStack() as stack:
            if self.member and not self.path.is_dir():
                archive = stack.enter_context(zipfile.ZipFile(self.path))
                raw, size = archive.open(self.member), archive.getinfo(self.member).file_size
            elif self.path.is_fifo():
                raw, size = io.BytesIO(self._piped), len(self._piped)
            else:
                raw, size = (self.path / self.member).open("rb"), (self.path / self.member).stat().st_size
            with raw, xopen(raw, "rb", threads=0) as content:
                yield content, lambda: raw.tell() / (size or 1)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError:
            raise self.refusal(0, "this is not UTF-8 text; save it as UTF-8") from None
        except OSError as error:
            raise self.refusal(0, error.strerror or error) from None
        except Error:
            raise
        except Exception as error:  # the errors of the decompressors and of Parquet share no other base
            raise self.refusal(0, f"the file is damaged or cut short ({error})") from None

    def read_bytes(self, most: int = -1) -> bytes:
        with self.open() as (content, _):
            return content.read(most)

    def text(self, errors: str = "strict") -> Generator[str, None, None]:
        """Every line. The text is UTF-8, with or without a byte-order mark."""
        with self.open() as (content, share), io.TextIOWrapper(content, "utf-8-sig", errors) as text:
            while lines := text.readlines(2**16):
                self.progress(share())
                yield from lines

    def lines(self, errors: str = "strict") -> Generator[tuple[int, str], None, None]:
        """The lines that are not blank, with their numbers."""
        return ((number, line) for number, line in enumerate(self.text(errors), 1) if not line.isspace())


Readable = DataFile | Path | str


def decode_line(decoder: msgspec.json.Decoder[T], text: str, file: object, line: int) -> T:
    try:
        return decoder.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        advice = "; each line must be one whole JSON object" if line and "`$" not in str(error) else ""
        raise unreadable(file, f"{error}{advice}", line) from None
