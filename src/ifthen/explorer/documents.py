"""The models that the page can open: where each came from, its draft, and saving it."""

import filecmp
import os
import re
import shutil
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote_to_bytes

from ifthen import examples
from ifthen.errors import Error, InputError, OutputError
from ifthen.explorer.drafts import Draft, Drafts
from ifthen.explorer.reach import MissingFile, Reach, is_data, lies_in, named_files, real, signature
from ifthen.formats.files import read_text, replacing
from ifthen.formats.tables import is_table_file
from ifthen.views.wording import printable

TEXT_BYTES = 2**20  # of a model's text, which travels with every request
_PARAGRAPH = re.compile(r"(?<=\n)# \S.*(\n# \S.*)+")
_NEW = """\
# What is believed at first
P(A) = 0.4
P(C | A) = 0.6
P(C | not A) = 0.2

# What is learned
let x = 0.9 in [0, 1]
learn if A then C with probability x

ask Q(A)
"""
_STARTER = """\
prior {name}

# Click a state in the picture to observe it, or to learn a new probability for it.
"""
_FOR_TABLES = "# If a column holds weights, end the first line with: weight COLUMN\n"


class Key(NamedTuple):
    """A model, spelled KIND:NAME, or KIND+TAB:NAME for the copy that a tab made so as not to overwrite another."""

    kind: str  # example, file, upload or new
    name: str  # the example's name, the file's path, the upload's digest, or a random word
    copy: str = ""

    @classmethod
    def of(cls, text: str) -> "Key":
        if not (found := re.fullmatch(r"(example|file|upload|new)(?:\+([\w-]+))?:(.+)", text)):
            raise InputError("There is no such model to open.")
        return cls(found[1], found[3], found[2] or "")

    @classmethod
    def for_file(cls, path: Path) -> "Key":
        return cls("file", quote(os.fsencode(path.parent.resolve() / path.name)))

    @property
    def path(self) -> Path:
        return Path(os.fsdecode(unquote_to_bytes(self.name)))

    def __str__(self) -> str:
        return f"{self.kind}{'+' * bool(self.copy)}{self.copy}:{self.name}"


FIRST_EXAMPLE = Key("example", "ski-trip")


class WouldReplace(Error):
    """Saving would replace text that the page has not shown, so the user must be asked."""


class Documents:
    """The page saves only to the `file` given on the command line, and to .ifthen files in `folder` or below it."""

    def __init__(self, uploads: Path, drafts: Drafts, file: Path | None = None) -> None:
        self.uploads, self.drafts = uploads, drafts
        self.file = Key.for_file(file).path if file else None
        self.folder = self.file.parent if self.file else Path.cwd()
        self._granted: frozenset[Path] = frozenset()
        self._files = {self.file} if self.file else set()  # that may be read and saved
        self._uploaded: dict[str, Path] = {}  # by digest
        self._opened: dict[str, str] = {}  # the titles of the models opened in this run, by key

    def start(self, example: str = "") -> Key:
        """Grant what the user's file names, and return the model to show first: by default, the last worked on."""
        drafts = sorted(self._kept(), key=lambda draft: -draft.changed)
        keys = [Key.of(draft.key) for draft in drafts]
        self._files |= {key.path for key in keys if key.kind == "file" and self._may_hold_model(key.path)}
        if self.file:
            names = named_files(_text(self.file)) if self.file.exists() else []
            self._granted = frozenset(filter(None, (real(self.folder / name) for name in names)))
            return Key.for_file(self.file)
        usable = (key for key in keys if key.kind != "file" or key.path in self._files)
        return Key("example", example) if example else next(usable, FIRST_EXAMPLE)

    def listed(self) -> list[dict[str, str]]:
        """The user's own models, each under a title of its own, and then the examples."""
        drafts = {draft.key: draft.title for draft in self._kept()}
        given = {str(Key.for_file(self.file)): printable(self.file.name)} if self.file else {}
        bundled = {str(Key("example", name)): _example_title(name) for name in examples.names()}
        found, counts = [], Counter[str]()
        for spelled, title in (given | drafts | self._opened).items():
            if spelled not in bundled:
                key = Key.of(spelled)
                elsewhere = key.kind == "file" and key.path.parent != self.folder
                title += " (copy)" * bool(key.copy) + f" (in {printable(key.path.parent.name)})" * elsewhere
                counts[title] += 1
                found.append((spelled, title + f" ({counts[title]})" * (counts[title] > 1), "Your models"))
        found += [(key, title + " (edited)" * (key in drafts), "Examples") for key, title in bundled.items()]
        return [{"key": key, "title": title, "group": group} for key, title, group in found]

    def open(self, key: Key) -> dict[str, Any]:
        """A model's draft. `source` is the text that its file or example has now, if that can be read."""
        source, draft, controls = None, None, ""
        with suppress(OutputError):  # the page says so when it first tries to keep something
            draft = self.drafts.get(str(key))
        with suppress(*[Error] * bool(draft)):  # a file that has become unreadable must not hide its draft
            source = self.source(key)
        with suppress(OutputError):
            draft, controls = draft or self._renamed(key, source), self.drafts.controls(str(key))
        path, saves = self._path(key), self._saves_in_place(key)
        if draft is None and source is None and key.kind != "new" and not saves:
            raise InputError("That model is no longer open.", hint="Give its file to the page again.")
        draft = draft or Draft(str(key), "Untitled", _NEW, _NEW)
        if source is not None and not draft.edited and source != draft.text:
            draft = replace(draft, original=source, text=source, history="", pinned="[]")
        name = key.name if key.kind == "example" else printable(path.name) if path else draft.title
        self._opened[str(key)] = title = _example_title(name) if key.kind == "example" else name
        own = path if path and key.kind == "upload" and is_data(path) else None
        return vars(draft) | {
            "title": title,
            "version": draft.version,
            "controls": controls,
            "source": source,
            "stem": re.sub(r"\.\w+(\.gz)?$", "", name),
            "place": printable(str(key.path)) if key.kind == "file" else "",
            "savesInPlace": saves,
            "own": [[own.name, f"{own.parent.name}/{own.name}"]] if own else [],
        }

    def source(self, key: Key) -> str | None:
        """A model's text in its file. For a network or a table, that of a model with it as the prior."""
        if not ((path := self._path(key)) and path.exists()):
            return None
        try:
            text = _text(path)
        except Error as error:
            error.message = Reach(self.uploads).hidden(error.message)
            raise
        # The box is narrower than an example's story, which reads better with each paragraph on one line.
        return (
            _PARAGRAPH.sub(lambda found: found[0].replace("\n#", ""), text) if key.kind == "example" else text
        )

    def keep(self, draft: Draft, base: str) -> Key:
        """Store a draft. If another tab has changed the model since the version `base`, store it as a copy."""
        key = Key.of(draft.key)
        if key.kind == "file" and key.path not in self._files:
            if not self.drafts.get(draft.key):
                raise InputError("There is no such model to open.")
        elif key.kind == "file" and key.path.exists():
            draft = replace(draft, signature=signature(key.path))
        if not self.drafts.put(draft, base):
            key = Key.of(str(key._replace(copy=f"{draft.writer}-{draft.serial}")))
            self.drafts.put(replace(draft, key=str(key)), "")
        return key

    def versions(self, key: Key) -> dict[str, str]:
        """Texts that change with a model's draft, and with its file."""
        found = {"version": "", "signature": ""}
        with suppress(OutputError):
            found["version"] = draft.version if (draft := self.drafts.get(str(key))) else ""
        with suppress(OSError):
            found["signature"] = signature(key.path) if self._saves_in_place(key) else ""
        return found

    def forget(self, key: Key, base: str) -> None:
        if not self.drafts.forget(str(key), base):
            raise InputError("This model has been changed in another tab, so its draft was kept.")
        self._opened.pop(str(key), None)

    def reach(self, key: Key, pinned: Mapping[str, str]) -> Reach:
        path = None if key.kind == "upload" else self._path(key)
        return Reach(self.uploads, path.parent if path else None, self._granted, pinned)

    def received(self, file: Path, digest: str) -> dict[str, str]:
        """Take an upload from the folder in which it arrived. The same content is always the same model."""
        (self.uploads / digest).mkdir(exist_ok=True)
        self._uploaded[digest] = path = file.replace(self.uploads / digest / file.name)
        kind = "table" if is_table_file(path) else "network" if is_data(path) else "model"
        return {
            "key": str(Key("upload", digest)),
            "name": path.name,
            "pin": f"{digest}/{path.name}",
            "kind": kind,
        }

    def save(self, key: Key, text: str, reach: Reach, expected: str | None, name: str = "") -> dict[str, Any]:
        """Write a model to its own file, or under a new `name`, with the files that it reads beside it.

        Unless `expected` is None, a file is replaced only if it is the model's own and still holds that text.
        """
        named = self.folder / (name if name.lower().endswith(".ifthen") else f"{name}.ifthen")
        if not (name.isprintable() and self._may_hold_model(named) if name else self._saves_in_place(key)):
            raise InputError(f"The page saves models in {printable(str(self.folder))} and its subfolders.")
        path = named if name else key.path
        saved, exists = Key.for_file(path), os.path.isfile(path)  # noqa: PTH113 (Path raises on odd names)
        own = (key.kind, key.name) == (saved.kind, saved.name)
        if exists and expected is not None and not (own and _text(path) == expected):
            cause = "has been changed since the page read it" if own else "already exists"
            raise WouldReplace(f"{printable(path.name)} {cause}.")
        copies = self._lacking(text, reach, path.parent)
        ending = "\r\n" if exists and own and "\r\n" in read_text(path, TEXT_BYTES) else "\n"
        for target in [path, *copies]:
            with suppress(OSError):  # `replacing` then names the cause
                target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write_text(text, encoding="utf-8", newline=ending)
        for target, source in copies.items():
            with replacing(target) as file:
                shutil.copyfile(source, file)
        self._files.add(saved.path)
        with suppress(OutputError):
            if saved != key and (other := self.drafts.get(str(saved))) and other.edited:
                self.drafts.move(other.key, str(saved._replace(copy=f"{other.writer}-{other.serial}")))
        return self.open(saved) | {"copied": [target.name for target in copies]}

    def _lacking(self, text: str, reach: Reach, folder: Path) -> dict[Path, Path]:
        """The files to copy, each by its target, so that a model saved in `folder` reads what the page reads."""
        copies = {}
        for name in named_files(text):
            try:
                source, target = reach.locate(name), folder / name
            except MissingFile:
                continue
            if real(source) == real(target):
                continue
            if not (lies_in(target, self.folder) and is_data(target)):
                cause = "and could not be put where the saved model would look for it"
            elif not os.path.lexists(target):
                copies[target] = source
                continue
            elif target.is_file() and filecmp.cmp(source, target, shallow=False):
                continue
            else:
                cause = "but the saved model would read a different file of that name"
            hint = (
                "Nothing was saved. Save it in a subfolder, with a name such as `new/model`, or use Download."
            )
            raise InputError(f"The page reads {name} from elsewhere, {cause}.", hint=hint)
        return copies

    def _kept(self) -> list[Draft]:
        """The drafts that hold work, or lead to a file that was saved."""
        with suppress(OutputError):
            return [
                draft
                for draft in self.drafts.all()
                if draft.edited
                or ((key := Key.of(draft.key)).kind == "file" and self._may_hold_model(key.path))
            ]
        return []

    def _renamed(self, key: Key, source: str | None) -> Draft | None:
        """The draft of a file that is gone, and of which this one is the new name."""
        if key.kind != "file" or source is None:
            return None
        for other in sorted(self._kept(), key=lambda draft: -draft.changed):
            old = Key.of(other.key)
            same = other.signature == signature(key.path) or (
                other.original == source and not is_data(key.path)
            )
            if old.kind == "file" and other.edited and same and not os.path.lexists(old.path):
                self.drafts.move(other.key, str(key))
                draft = self.drafts.get(str(key))
                if draft and is_data(key.path):
                    text = draft.text.replace(_quoted(old.path.name), _quoted(key.path.name), 1)
                    draft = replace(draft, original=source, text=text, history="", serial=draft.serial + 1)
                    self.drafts.put(draft, "")
                return draft
        return None

    def _path(self, key: Key) -> Path | None:
        if key.kind == "file":
            return key.path if key.path in self._files else None
        if key.kind == "example":
            return examples.FOLDER / f"{key.name}.ifthen" if key.name in examples.names() else None
        return self._uploaded.get(key.name) if key.kind == "upload" else None

    def _saves_in_place(self, key: Key) -> bool:
        return key.kind == "file" and key.path in self._files and not is_data(key.path)

    def _may_hold_model(self, path: Path) -> bool:
        return lies_in(path, self.folder) and path.resolve().suffix.lower() == ".ifthen"


def _example_title(name: str) -> str:
    return examples.title(name).partition(":")[0]


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _text(path: Path) -> str:
    if is_data(path):
        return _STARTER.format(name=_quoted(path.name)) + _FOR_TABLES * is_table_file(path)
    return re.sub(r"\r\n?|[\u2028\u2029]", "\n", read_text(path, TEXT_BYTES))  # as the editor holds it
