"""Message: the JSON of a request, read with a check of each field's type."""

import json
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from ifthen import limits
from ifthen.errors import InputError
from ifthen.explorer.documents import TEXT_BYTES, Key
from ifthen.explorer.drafts import Draft
from ifthen.explorer.reach import Reach
from ifthen.explorer.scene import Scene

T = TypeVar("T")


@dataclass(frozen=True)
class Message:
    """A field that is absent is empty, 0 or false."""

    body: Any

    @property
    def key(self) -> Key:
        return Key.of(self.text("key"))

    @property
    def pinned(self) -> dict[str, str]:
        return {_checked(name, str): _checked(pin, str) for name, pin in self._pairs("pinned")}

    def text(self, name: str) -> str:
        return self._field(name, "")

    def texts(self, name: str) -> list[str]:
        return [_checked(text, str) for text in self._field(name, list[Any]())]

    def flag(self, name: str) -> bool:
        return self._field(name, False)

    @property
    def model_text(self) -> str:
        text, hint = self.text("text"), "Give a large prior as a file."
        limits.require(len(text.encode()), TEXT_BYTES, "bytes of text for the explorer", hint)
        return text

    def scene(self, reach: Reach) -> Scene:
        sliders = {
            name: (_checked(new, str), _checked(old, str)) for name, (new, old) in self._moves("sliders")
        }
        options: dict[str, Any] = {
            own.name: self._field(own.name, own.default)
            for own in fields(Scene)
            if isinstance(own.default, str | int)
        }
        return Scene(reach, self.model_text, sliders, dict(self._moves("switches")), **options)

    def draft(self) -> Draft:
        title, original, text, history = map(self.text, ("title", "original", "text", "history"))
        pinned = json.dumps(list(self.pinned.items()))
        return Draft(
            str(self.key),
            title,
            original,
            text,
            history,
            pinned,
            self.text("writer"),
            self._field("serial", 0),
        )

    def _field(self, name: str, default: T) -> T:
        return _checked(_checked(self.body, dict).get(name, default), type(default))

    def _pairs(self, name: str) -> list[tuple[Any, Any]]:
        return [_pair(each) for each in self._field(name, list[Any]())]

    def _moves(self, name: str) -> list[tuple[str, tuple[Any, Any]]]:
        return [(_checked(control, str), _pair(move)) for control, move in self._pairs(name)]


def _checked(value: Any, kind: type[T]) -> T:
    # JSON can spell half of a surrogate pair, and integers of any size; no file or database can hold those.
    broken = isinstance(value, str) and value.encode(errors="replace").decode() != value
    if not isinstance(value, kind) or broken or (isinstance(value, int) and not 0 <= value < 2**53):
        raise _stranger()
    return value


def _pair(value: Any) -> tuple[Any, Any]:
    if len(_checked(value, list)) != 2:
        raise _stranger()
    return value[0], value[1]


def _stranger() -> InputError:
    return InputError("The request is not one that the page makes.")
