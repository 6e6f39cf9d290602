"""Colours, markers, scales and type: how every figure looks."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps, style, ticker
from matplotlib.axis import Axis
from matplotlib.colors import to_hex

GREY = "#555555"

# Okabe and Ito's colours without their yellow, then four of Paul Tol's. Markers back them up.
_COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#222222", "#CC79A7", "#E69F00", "#56B4E9"),
    *("#882255", "#999933", "#332288", "#44AA99"),
)
_MARKERS = "osD^vP<>ph*"
_PROTOCOLS = (
    *("batched", "per-summary", "mobile", "central", "weighted", "tree", "gossip"),
    *("secure-sum", "secure-product", "rule-pool"),
)
_SETTINGS = {
    "font.size": 9,
    "axes.titlesize": 9,
    "legend.fontsize": 8.5,
    "legend.title_fontsize": 8.5,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#E6E6E6",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.4,
    "lines.markersize": 5,
    "text.parse_math": False,  # A name such as $x^$ is text.
    "svg.fonttype": "none",
    "svg.hashsalt": "p2pnb",  # Otherwise ids are random.
}


class Look(NamedTuple):
    colour: str
    marker: str


@contextmanager
def house_style() -> Iterator[None]:
    """Settings that owe nothing to the user's own, so that the same results give the same bytes."""
    with style.context(["default", _SETTINGS]), warnings.catch_warnings():  # type: ignore[list-item]
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The SVG file has the letter all the same.
        yield


def looks(names: Iterable[str]) -> dict[str, Look]:
    """A protocol always has the same look. Other names take those that are left, in order."""
    names = list(dict.fromkeys(names))
    own = {name: _PROTOCOLS.index(name) for name in names if name in _PROTOCOLS}
    spare = (place for place in count() if place not in own.values())
    places = {name: own[name] if name in own else next(spare) for name in names}
    colours: Iterable[str] = _COLOURS
    if len(names) > len(_COLOURS):
        colours = map(to_hex, colormaps["viridis"](np.linspace(0, 0.9, max(places.values()) + 1)))
    palette = list(colours)
    return {name: Look(palette[place], _MARKERS[place % len(_MARKERS)]) for name, place in places.items()}


def wants_log(values: np.ndarray, were_chosen: bool) -> bool:
    """Chosen values go by their spacing; measured ones by whether a linear axis would crush the small."""
    positive = np.unique(values[values > 0])
    if len(positive) < 2 or values.min() < 0:
        return False
    if not were_chosen or len(positive) == 2:
        return bool(positive[-1] / positive[0] >= 30)
    even, geometric = np.diff(positive), np.diff(np.log(positive))
    return bool(
        positive[-1] / positive[0] >= 8 and geometric.std() / geometric.mean() < even.std() / even.mean()
    )


def number_axis(axis: Axis, values: np.ndarray, log: bool, were_chosen: bool) -> None:
    """Set a scale and its ticks. A log scale that has to show zero is linear below the least other value."""
    positive, distinct = values[values > 0], np.unique(values)
    set_scale = getattr(axis.axes, f"set_{axis.axis_name}scale")  # type: ignore[attr-defined]
    if log and len(positive) == len(values) > 0:
        set_scale("log")
        decades = np.log10(positive.max() / positive.min())
        steps = (1,) if decades > 2.5 else (1, 2, 5) if decades > 0.7 else (1, 1.5, 2, 3, 4, 5, 6, 7, 8, 9)
        axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=9))
        axis.set_minor_formatter(ticker.NullFormatter())
    elif log and len(positive):
        set_scale("symlog", linthresh=10 ** np.floor(np.log10(positive.min())), linscale=0.5)
    else:
        whole = bool((values == values.round()).all())
        axis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole))
    if were_chosen and _far_apart(axis.get_transform().transform(distinct)):
        axis.set_major_locator(ticker.FixedLocator(distinct.tolist()))
        axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter(_Numbers())


def _far_apart(places: np.ndarray) -> bool:
    return len(places) == 1 or bool(np.diff(places).min() >= np.ptp(places) / 9)


class _Numbers(ticker.Formatter):
    """Plain numbers, or powers of ten for the whole axis once any would be long."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        low, high = sorted(self.axis.get_view_interval())  # type: ignore[union-attr]
        if x == 0 or all(1e-4 <= abs(tick) < 1e7 for tick in self.locs if tick and low <= tick <= high):
            return f"{x:,.10g}"
        digits, power = f"{x:.6e}".split("e")
        factor = "" if float(digits) == 1 else f"{float(digits):g}\N{MULTIPLICATION SIGN}"
        return f"{factor}10{str(int(power)).translate(_RAISED)}"


_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
