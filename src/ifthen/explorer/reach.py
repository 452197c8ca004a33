"""Which files the text typed on the page may read."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ifthen import formats
from ifthen.errors import Error, InputError, Span
from ifthen.formats.tables import is_table_file
from ifthen.language import syntax
from ifthen.language.parser import parse_lines


class MissingFile(InputError):
    """A file that the text calls `name`, and that the user can still give to the page."""

    name = ""


@dataclass(frozen=True)
class Reach:
    """Each upload lies in `uploads` as DIGEST/NAME, so two files of one name stay apart."""

    uploads: Path
    folder: Path | None = None  # the model's; one that was never saved has none
    granted: frozenset[Path] = frozenset()  # what the user's file named when the explorer started
    pinned: Mapping[str, str] = field(default_factory=dict)  # the upload that was given for a name

    def locate(self, name: str, span: Span | None = None) -> Path:
        """The file that a line names. Whether a file outside exists makes no difference to the error."""
        plain = re.split(r"[/\\]", name)[-1]
        uploads = {f"{path.parent.name}/{path.name}": path for path in self.uploads.glob("*/*")}
        if pin := self.pinned.get(name, self.pinned.get(plain)):
            found = [uploads[pin]] if pin in uploads else []
            message = f"The copy of {name} was deleted when the explorer last stopped."
        elif self.folder and self._allows(self.folder / name):
            return self.folder / name
        else:
            found = [path for path in uploads.values() if path.name == plain]
            message = f"There is no file {name} in the model's folder."
        if len(found) == 1:
            return found[0]
        error = MissingFile(
            f"Several files called {plain} are open." if found else message,
            span,
            "The page reads the files that you give it with Open, and those in the folder where the model is saved.",
        )
        error.name = name
        raise error

    def missing(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if not self._version(name)]

    def stamp(self, names: Iterable[str]) -> str:
        """A text that changes whenever one of these files does."""
        return ascii(list(map(self._version, names)))

    def hidden(self, message: str) -> str:
        """A message without the private folder of the uploads."""
        return re.sub(rf"{re.escape(str(self.uploads))}[/\\][^/\\]+[/\\]", "", message)

    def _version(self, name: str) -> str:
        with suppress(MissingFile, OSError):
            return signature(self.locate(name))
        return ""

    def _allows(self, path: Path) -> bool:
        assert self.folder
        allowed = lies_in(path, self.folder) or real(path) in self.granted
        return allowed and os.path.isfile(path)  # noqa: PTH113 (Path raises on odd names)


def named_files(text: str) -> list[str]:
    """The files of the first `prior` line and of the `targets` lines. Lines with mistakes are passed over."""
    lines: list[syntax.Node] = []
    for source in re.findall(r"(?im)^(?=.*(?:prior|targets)).*", text):
        with suppress(Error):
            lines += parse_lines(source, "")
    priors = [line.path.text for line in lines if isinstance(line, syntax.Prior) and line.path]
    return priors[:1] + [line.path.text for line in lines if isinstance(line, syntax.Targets) and line.path]


def signature(path: Path) -> str:
    """What an edit of a file changes, and renaming it does not."""
    status = path.stat()
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


def real(path: Path) -> Path | None:
    try:
        return path.resolve()
    except (OSError, RuntimeError, ValueError):  # a loop of links, or a name that no file can have
        return None


def lies_in(path: Path, folder: Path) -> bool:
    """Whether the path is in the folder or below it, once all links are followed."""
    found = real(path)
    return found is not None and found.is_relative_to(folder.resolve())


def is_data(path: Path) -> bool:
    return formats.is_network_file(path) or is_table_file(path)
