"""GML, GraphML and node-link JSON. networkx parses; this gets real files past it and keeps bombs out."""

import json
import re
import warnings
from itertools import accumulate
from typing import Any
from xml.parsers import expat

import networkx as nx

from p2pnb.errors import InputError

MAX_NESTING = 100

_GML_TEXT = r'"[^"]*"|#[^\n]*'  # strings and comments, which every search of a GML file must step over
_GML_REPAIRS = re.compile(
    rf"{_GML_TEXT}|(?P<opening>\bgraph\s*\[)|(?<![\w.])(?P<mantissa>\d+)(?=[eE][+-]?\d)"
)


def parse_gml(content: bytes) -> nx.MultiGraph:
    text = content.decode("utf-8-sig")
    _check_brackets(re.sub(_GML_TEXT, "", text))
    return nx.parse_gml(_GML_REPAIRS.sub(_repair_gml, text), label=None)


def _repair_gml(match: re.Match[str]) -> str:
    """Allow parallel links that the file does not declare, and 1e+09, which networkx would read as 1."""
    if match["opening"]:
        return match[0] + " multigraph 1 "
    return match[0] + ".0" if match["mantissa"] else match[0]


def parse_graphml(content: bytes) -> nx.MultiGraph:
    _check_xml(content)
    with warnings.catch_warnings(action="ignore"):  # about ports and untyped keys, which change nothing
        return nx.parse_graphml(content, force_multigraph=True)


def parse_json(content: bytes) -> nx.MultiGraph:
    text = content.decode("utf-8-sig")
    _check_brackets(re.sub(r'"(?:[^"\\]|\\.)*+"?', "", text))
    return node_link_graph(json.loads(text))


def node_link_graph(data: Any) -> nx.MultiGraph:
    """Read node-link data, whose links are under "edges" or, from d3 and older networkx, "links"."""
    if not isinstance(data, dict) or "nodes" not in data or not data.keys() & {"edges", "links"}:
        raise InputError('it needs a list of "nodes" and a list of "edges" or "links"')
    key = "edges" if "edges" in data else "links"
    # networkx would merge repeated nodes and invent unlisted ones without a word.
    graph = nx.node_link_graph({"nodes": data["nodes"], key: []}, edges=key)
    if len(graph) < len(data["nodes"]):
        raise InputError("two nodes have the same id")
    listed = set(graph)
    graph = nx.node_link_graph(data | {"multigraph": True, "graph": {}}, edges=key)
    for node in graph:
        if node not in listed:
            raise InputError(f'a link ends at {node!r}, which is not the id of any of its "nodes"')
    return graph


def _check_brackets(text: str) -> None:
    steps = (1 if bracket in "[{" else -1 for bracket in re.findall(r"[][{}]", text))
    _check_depth(max(accumulate(steps), default=0))


def _check_xml(content: bytes) -> None:
    depth = 0

    def descend(step: int) -> None:
        nonlocal depth
        depth += step
        _check_depth(depth)

    def refuse_entity(name: str, *_: object) -> None:
        raise InputError(f"it declares the XML entity {name!r}, and entities are not expanded")

    parser = expat.ParserCreate()
    parser.StartElementHandler = lambda *_: descend(1)
    parser.EndElementHandler = lambda *_: descend(-1)
    parser.EntityDeclHandler = refuse_entity
    parser.Parse(content, True)


def _check_depth(depth: int) -> None:
    if depth > MAX_NESTING:
        raise InputError(f"it is nested more than {MAX_NESTING} deep")
