"""What every writer shares."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from ifthen.arithmetic import Array
from ifthen.priors.network import Network

NODE_WIDTH, NODE_HEIGHT = 100, 40
_STAND_INS = {'"': "'", ";": ",", "=": ":"}


def _lists(table: Array) -> str:
    """The table as nested JSON lists, in the fewest digits that give each float back. `repr` is far slower."""
    import orjson

    return orjson.dumps(np.ascontiguousarray(table, dtype=float), option=orjson.OPT_SERIALIZE_NUMPY).decode()


def entries(table: Array, row_break: str = " ") -> str:
    """All the numbers, the last parent changing fastest, with spaces between those of a row."""
    return _lists(table.reshape(-1, table.shape[-1]))[2:-2].replace(",", " ").replace("] [", row_break)


def rows(table: Array) -> list[str]:
    """Each row's numbers, with commas between them."""
    return _lists(table.reshape(-1, table.shape[-1]))[2:-2].replace(",", ", ").split("], [")


def nested(table: Array, separator: str, line_break: str) -> str:
    """Lists in round brackets, as deep as the table has axes, with a row to a line."""
    text = _lists(table).replace(",", separator).replace(f"]{separator}[", f"){line_break}(")
    return text.replace("[", "(").replace("]", ")")


def depths(parents: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """The length of the longest path to each variable, in the given order but with parents before children."""
    found: dict[str, int] = {}
    pending = list(parents)[::-1]
    while pending:
        depth = 0
        for parent in parents[pending[-1]]:
            if parent not in found:
                pending.append(parent)
                break
            if found[parent] >= depth:
                depth = found[parent] + 1
        else:
            found[pending.pop()] = depth
    return found


def parents_first(names: Sequence[str], network: Network) -> list[int]:
    """The indices of these names, which are all the variables, in an order with parents before children."""
    index = {name: i for i, name in enumerate(names)}
    return [index[name] for name in depths({name: network.parents[name] for name in names})]


def centres(network: Network) -> dict[str, tuple[int, int]]:
    """Each node's place in a drawing, with y growing downwards: its own, or else one below its parents."""
    own = network.origin.positions
    left = min([NODE_WIDTH // 2, *(x for x, _ in own.values())]) - NODE_WIDTH // 2
    top = min([NODE_HEIGHT // 2, *(y for _, y in own.values())]) - NODE_HEIGHT // 2
    # A drawing moves only if it would leave the page.
    left, top = (left if left < -NODE_WIDTH // 2 else 0), (top if top < -NODE_HEIGHT // 2 else 0)
    places = {name: (round(x - left), round(y - top)) for name, (x, y) in own.items()}
    below = max((y + 60 for _, y in places.values()), default=0)
    taken: Counter[int] = Counter()
    for name, depth in depths(network.parents).items() if len(own) < len(network.variables) else ():
        if name not in places:
            places[name] = 70 + 140 * taken[depth], below + 40 + 100 * depth
            taken[depth] += 1
    return places


def titles(network: Network, avoided: str = "") -> dict[str, str]:
    """The display names, with stand-ins for the `avoided` signs, at which other programs reject a file."""
    stand_ins = {ord(sign): _STAND_INS[sign] for sign in avoided}
    return {
        name: "".join(filter(str.isprintable, title)).translate(stand_ins)
        for name, title in network.origin.titles.items()
    }


def properties(network: Network, avoided: str, quote: str = "") -> dict[str, list[str]]:
    """The lines `key = value` in which BIF and XMLBIF hold a variable's position and display name."""
    lines: dict[str, list[str]] = {}
    for name, (x, y) in centres(network).items() if network.origin.positions else ():
        lines[name] = [f"position = ({x}, {y})"]
    for name, title in titles(network, avoided).items():
        lines.setdefault(name, []).append(f"label = {quote}{title}{quote}")
    return lines
