"""The papers' model files: claims/ has what they assert, and cases/ what else the report needs."""

from functools import cache
from pathlib import Path

from ifthen.loading import parse
from ifthen.model import Model

_FOLDER = Path(__file__).parent
CLAIMS = {path.stem: path for path in sorted(_FOLDER.glob("claims/*.ifthen"))}
FILES = CLAIMS | {path.stem: path for path in sorted(_FOLDER.glob("cases/*.ifthen"))}


def text(name: str) -> str:
    return FILES[name].read_text(encoding="utf-8")


def saved_as(name: str) -> str:
    """Where the file lies in the folder that `ifthen papers` writes."""
    return f"models/{name}.ifthen"


@cache
def model(name: str) -> Model:
    return parse(text(name), saved_as(name))
