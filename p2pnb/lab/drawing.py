"""Where to put a network's peers on a page, and the picture of it."""

import io
import math
from pathlib import Path
from typing import TYPE_CHECKING

import networkx as nx
import numpy as np

from p2pnb.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_DRAWN_PEERS = 5_000
MAX_DRAWN_LINKS = 50_000
MAX_ARRANGED_PEERS = 2_000  # with no coordinates to go by, which takes quadratic time
MAX_LABELS = 150
MAX_LABEL_LENGTH = 24

_FORMATS = ("png", "svg", "pdf")
_BLUE, _GREY = "#0072B2", "#8A8A8A"
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))

Positions = dict[str, tuple[float, float]]


def layout(graph: nx.Graph) -> Positions:
    """A place for each peer in the unit square, y upwards, the same every time.

    It is a map if any peer has coordinates. Otherwise distance on the page follows distance in hops.
    """
    known = _known_positions(graph)
    limit = MAX_DRAWN_PEERS if known else MAX_ARRANGED_PEERS
    if len(graph) > limit:
        raise InputError(f"{len(graph):,} peers are too many to draw; the limit is {limit:,}")
    points = _fill_in(graph, known) if known else _arrange(graph)
    points -= (points.min(axis=0) + points.max(axis=0)) / 2
    points = points / (np.ptp(points, axis=0).max() or 1) + 0.5
    return {peer: (x, y) for peer, (x, y) in zip(graph, points.tolist(), strict=True)}


def _known_positions(graph: nx.Graph) -> dict[str, np.ndarray]:
    degrees = nx.get_node_attributes(graph, "degrees")
    if not degrees:
        return {peer: np.array(pos) for peer, pos in nx.get_node_attributes(graph, "pos").items()}
    east, north = np.array(list(degrees.values())).T
    # A network around the Pacific is cut at Greenwich instead of the date line, if that is far narrower.
    east = (east + 180) % 360 - 180
    if np.ptp(east % 360) < 0.7 * np.ptp(east):
        east %= 360
    points = np.column_stack([east * math.cos(math.radians(north.mean())), north])
    return dict(zip(degrees, points, strict=True))


def _fill_in(graph: nx.Graph, known: dict[str, np.ndarray]) -> np.ndarray:
    """Put each peer that has no position among its neighbours, and cut-off groups in a row below."""
    placed = dict(known)
    points = np.array(list(known.values()))
    step = (np.ptp(points, axis=0).max() or 1) / 30
    corner = points.min(axis=0) - (0, 3 * step)
    adrift = [group for group in nx.connected_components(graph) if group.isdisjoint(known)]
    for index, group in enumerate(adrift):
        row, column = divmod(index, 10)
        placed[min(group)] = corner + 3 * step * np.array([column, -row])
    # The first layer is the peers placed so far. Within a layer, networkx's order varies between runs.
    loose = [peer for layer in list(nx.bfs_layers(graph, list(placed)))[1:] for peer in sorted(layer)]
    for _ in range(30):
        for index, peer in enumerate(loose):
            neighbours = [placed[other] for other in graph[peer] if other in placed]
            # The nudge keeps a leaf off its parent, and twins off each other.
            angle, nudge = index * _GOLDEN_ANGLE, step / len(neighbours) ** 2
            placed[peer] = sum(neighbours) / len(neighbours) + nudge * np.array(
                [np.cos(angle), np.sin(angle)]
            )
    return np.array([placed[peer] for peer in graph])


def _arrange(graph: nx.Graph) -> np.ndarray:
    """Stress majorisation, as networkx's spring layout tangles rings and its Kamada-Kawai is slow."""
    from scipy.sparse.csgraph import shortest_path
    from scipy.spatial.distance import cdist

    peers = len(graph)
    hops = shortest_path(nx.to_scipy_sparse_array(graph, weight=None), unweighted=True)
    apart = np.isinf(hops)
    hops[apart] = hops[~apart].max() * 0.7 + 1
    points = _classical_scaling(hops)
    weights = np.divide(1, hops**2, out=np.zeros_like(hops), where=hops > 0)
    solve = np.linalg.inv(np.diag(weights.sum(axis=1)) - weights + 1 / peers)
    weights *= hops
    for _ in range(min(300, 60_000 // peers)):
        pull = weights / (cdist(points, points) + 1e-9)
        points = solve @ (pull.sum(axis=1, keepdims=True) * points - pull @ points)
    return points @ np.linalg.svd(points.T @ points).U  # lay the long side across the page


def _classical_scaling(distances: np.ndarray) -> np.ndarray:
    """A rough start by power iteration, shaken so that peers with the same neighbours part."""
    squares = distances**2
    inner = squares.mean(axis=0) + squares.mean(axis=1, keepdims=True) - squares - squares.mean()
    points = shake = np.random.default_rng(0).normal(size=(len(distances), 2))
    for _ in range(30 if len(distances) > 2 else 0):
        points = np.linalg.qr(inner @ points).Q
    return points + 0.01 * shake / math.sqrt(len(distances))


def draw(graph: nx.Graph, title: str, out: Path) -> None:
    """Write a picture of the network, in the format that the ending of `out` names."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    kind = format_of(out)
    if (links := graph.number_of_edges()) > MAX_DRAWN_LINKS:
        raise InputError(f"{links:,} links are too many to draw; the limit is {MAX_DRAWN_LINKS:,}")
    positions = layout(graph)
    picture = io.BytesIO()
    with rc_context({"text.parse_math": False, "text.usetex": False, "svg.fonttype": "none"}):
        height = np.ptp([y for _, y in positions.values()])
        figure = Figure(figsize=(10, 2 + 7 * height), dpi=150, layout="constrained")
        axes = figure.subplots()
        axes.set(title=title, aspect="equal", xlim=(-0.08, 1.08), ylim=(0.45 - height / 2, 0.55 + height / 2))
        axes.set_axis_off()
        _draw_links(axes, graph, positions)
        _draw_peers(axes, graph, positions)
        figure.draw_without_rendering()  # settles the scale, which decides where labels have room
        _draw_labels(axes, graph, positions)
        figure.savefig(picture, format=kind)
    save(out, picture.getvalue())


def format_of(out: Path) -> str:
    if (kind := out.suffix.lower().removeprefix(".")) not in _FORMATS:
        raise InputError(f"{out}: end the name of a drawing in one of .{', .'.join(_FORMATS)}")
    return kind


def save(out: Path, content: bytes) -> None:
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_bytes(content)
    except OSError as error:
        raise InputError(f"{out} cannot be written: {error.strerror}; choose another place") from None


def one_line(text: str, most_letters: int) -> str:
    """A user's text, fit to draw: no control characters, which SVG cannot hold, and not too long."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= most_letters else text[: most_letters - 1] + "…"


def _draw_links(axes: "Axes", graph: nx.Graph, positions: Positions) -> None:
    """Colour shows latency where links state different ones; the rest are grey."""
    from matplotlib import colormaps
    from matplotlib.collections import LineCollection
    from matplotlib.colors import ListedColormap

    width = min(1.6, 35 / math.sqrt(graph.number_of_edges() + 1))
    segments = [(positions[a], positions[b]) for a, b in graph.edges]
    lines = LineCollection(segments, linewidths=width, colors=_GREY, zorder=1)
    axes.add_collection(lines)
    if len(set(nx.get_edge_attributes(graph, "latency_ms").values())) < 2:
        return
    latencies_ms = [latency for _, _, latency in graph.edges(data="latency_ms", default=math.nan)]
    shades = ListedColormap(colormaps["plasma"](np.linspace(0, 0.85, 256)))  # its yellow fades on white
    lines.set(color=None, array=latencies_ms, cmap=shades.with_extremes(bad=_GREY))
    caption = "Latency (ms)" + ("; grey where not stated" if np.isnan(latencies_ms).any() else "")
    axes.figure.colorbar(lines, ax=axes, label=caption, shrink=0.8, fraction=0.03)


def _draw_peers(axes: "Axes", graph: nx.Graph, positions: Positions) -> None:
    """On a map, a peer whose place is a guess is hollow."""
    located = nx.get_node_attributes(graph, "degrees") or graph
    area = min(45, max(4, 3_000 / len(graph)))
    for fill, is_located in ((_BLUE, True), ("white", False)):
        points = [positions[peer] for peer in graph if (peer in located) == is_located]
        if points:
            x, y = zip(*points, strict=True)
            dots = axes.scatter(x, y, s=area, facecolor=fill, edgecolor=_BLUE, linewidth=0.8, zorder=2)
            if not is_located:
                axes.legend([dots], ["No coordinates"], loc="best", fontsize=8)


def _draw_labels(axes: "Axes", graph: nx.Graph, positions: Positions) -> None:
    """Label the best-linked peers first, and leave out a label that would cover another."""
    labels = nx.get_node_attributes(graph, "label")
    peers = [peer for peer in graph if peer in labels or len(graph) <= MAX_LABELS]
    backing = {"facecolor": "white", "edgecolor": "none", "alpha": 0.7, "pad": 0.5}
    taken: list = []
    for peer in sorted(peers, key=graph.degree, reverse=True)[:MAX_LABELS]:
        text = one_line(labels.get(peer, peer), MAX_LABEL_LENGTH)
        label = axes.annotate(text, positions[peer], (0, 5), textcoords="offset points", ha="center")
        label.set(fontsize=8 if len(graph) <= 60 else 6, bbox=backing, in_layout=False)
        box = label.get_window_extent().padded(2)
        if box.count_overlaps(taken):
            label.remove()
        else:
            taken.append(box)
