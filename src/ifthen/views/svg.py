"""What the SVG drawings share. They need no style sheet, so they look the same in a page, a file and a notebook."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from os.path import commonprefix
from unicodedata import east_asian_width

from ifthen.views.markup import Content, Markup, tag
from ifthen.views.palette import INK, MUTED

_MARGIN = 8
_KEY_LINE = 18


@dataclass(frozen=True)
class Drawing:
    """Shapes between (0, 0) and (width, height), with a description for those who cannot see them."""

    shapes: Content
    width: float
    height: float
    description: str
    role: str = "img"  # or "group", if a screen reader is to reach the buttons inside

    def svg(self) -> Markup:
        width, height = self.width + 2 * _MARGIN, self.height + 2 * _MARGIN
        return tag(
            "svg",
            tag("rect", width=width, height=height, fill="white"),
            placed(self.shapes, _MARGIN, _MARGIN),
            xmlns="http://www.w3.org/2000/svg",
            width=width,
            height=height,
            viewBox=f"0 0 {width:.1f} {height:.1f}",
            role=self.role,
            aria_label=self.description,
            font_family="Helvetica, Arial, sans-serif",
            font_size=11,
            fill=INK,
        )

    def below(self, key: "Drawing") -> "Drawing":
        width, drop = max(self.width, key.width), key.height + 10
        shapes = [key.shapes, placed(self.shapes, (width - self.width) / 2, drop)]
        return replace(self, shapes=shapes, width=width, height=drop + self.height)


def key(samples: Mapping[str, Content], room: float, sample_width: float = 10) -> Drawing:
    """Each name after its sample, which is 10 high, in lines that fit the `room`."""
    shapes, x, y, width = [], 0.0, 0.0, 0.0
    for name, sample in samples.items():
        length = sample_width + 5 + text_width(name, 11)
        if x and x + length > max(room, 220):
            x, y = 0, y + _KEY_LINE
        shapes.append(placed([sample, tag("text", name, x=sample_width + 5, y=9, fill=MUTED)], x, y))
        width, x = max(width, x + length), x + length + 14
    return Drawing(shapes, width, y + 10, f"Key: {', '.join(samples)}")


def placed(shapes: Content, x: float, y: float, **attributes: str | None) -> Markup:
    return tag("g", shapes, transform=f"translate({x:.1f} {y:.1f})", **attributes)


@lru_cache(maxsize=4096)
def text_width(text: str, size: float) -> float:
    """About how wide the text is set. The reader's font is not known, so this errs on the wide side."""
    return size * sum(map(_width, text))


def fitted(text: str, room: float, size: float) -> str:
    """The text, cut in the middle if it is wider than `room`: names often differ only at one end."""
    kept, shown = min(len(text), int(4 * room / size)), text
    while kept > 1 and (len(shown) > kept + 1 or text_width(shown, size) > room + 0.01):
        kept -= 1
        shown = f"{text[: kept - kept // 3]}…{text[len(text) - kept // 3 :]}"
    return shown


def told_apart(texts: Sequence[str], room: float, size: float) -> list[str]:
    """The texts fitted to the `room`, and no two alike: where cuts would coincide, what they share is cut instead."""
    shown, groups = [fitted(text, room, size) for text in texts], dict[str, list[int]]()
    for index, label in enumerate(shown):
        groups.setdefault(label, []).append(index)
    for group in (group for group in groups.values() if len(group) > 1):
        start = len(commonprefix([texts[index] for index in group]))  # noqa: RUF071 (of characters, not paths)
        start = max(start - 8, texts[group[0]].rfind(" ", 0, start) + 1)  # from the word that differs
        for index in group:
            shown[index] = _start_of("…" * bool(start) + texts[index][start:], room, size)
    return [
        f"{_start_of(label, room - 2 * size, size)} #{index + 1}" if shown.count(label) > 1 else label
        for index, label in enumerate(shown)
    ]


def _start_of(text: str, room: float, size: float) -> str:
    shown = text[: int(4 * room / size) + 2]
    while len(shown) > 2 and text_width(shown, size) > room + 0.01:
        shown = shown[:-2] + "…"
    return shown


def _width(character: str) -> float:
    if character in "mMW@%…" or east_asian_width(character) in "WF":
        return 1.0
    return 0.32 if character in "iIjlft .,:;|()[]" else 0.72 if character.isupper() else 0.58
