"""What every writer shares."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from ifthen.arithmetic import Array
from ifthen.priors.network import Network

NODE_WIDTH, NODE_HEIGHT = 100, 40
_STAND_INS = {'"': "'", ";": ",", "=": ":"}
_PIECE = 2**16  # entries turned into text at a time


class Digits(dict[float, str]):
    """The fewest digits that give each float back exactly. Finding them is slow, and tables repeat a lot."""

    def __missing__(self, number: float) -> str:
        self[number] = digits = repr(number)
        return digits

    def rows(self, table: Array, separator: str) -> Iterator[str]:
        """The text of each row, the last parent changing fastest."""
        entries, width = table.ravel(), table.shape[-1]
        step = max(1, _PIECE // width) * width
        for start in range(0, entries.size, step):
            if len(self) > _PIECE:
                self.clear()
            words = map(self.__getitem__, entries[start : start + step].tolist())
            yield from map(separator.join, zip(*[words] * width, strict=True))

    def nested(self, table: Array, separator: str, line_break: str) -> str:
        """Lists in round brackets, as deep as the table has axes, with a row to a line."""
        lists = self.rows(table, separator)
        for depth, size in enumerate(reversed(table.shape[:-1]), start=1):
            lists = map(f"{')' * depth}{line_break}{'(' * depth}".join, zip(*[lists] * size, strict=True))
        return f"{'(' * table.ndim}{next(lists)}{')' * table.ndim}"


def depths(parents: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """The length of the longest path to each variable, in the given order but with parents before children."""
    found: dict[str, int] = {}
    pending = list(parents)[::-1]
    while pending:
        own = parents[pending[-1]]
        if above := [parent for parent in own if parent not in found]:
            pending += above
        else:
            found[pending.pop()] = max(map(found.__getitem__, own), default=-1) + 1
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
