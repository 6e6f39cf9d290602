"""Pessimistic pruning (Quinlan 1993, chapter 4) and C5.0's global pass (Kuhn and Johnson 2013, 14.6)."""

import math

import numpy as np

from p2pnb.models.trees.cases import Cases
from p2pnb.models.trees.compiled import compiled
from p2pnb.models.trees.tree import ATTRIBUTE, CUT, VALUE, Part, Tree, arrivals, divide

_CONFIDENCE = 0.25
_DEVIATIONS = 0.6745
"""A normal variable passes this many standard deviations with probability `_CONFIDENCE`."""

_SIMPLER_BY = 0.1
"""The errors that a simpler tree may add and still be preferred."""


@compiled
def likely_errors(total: float, errors: float) -> float:
    """The upper confidence limit of the errors among `total` new rows, given those among as many old ones."""
    if total <= 0:
        return 0.0
    seen = max(errors, 1.0) + 0.5
    limit = total
    if seen < total:
        square = _DEVIATIONS**2
        margin = _DEVIATIONS * math.sqrt(seen * (1 - seen / total) + square / 4)
        limit = total * (seen + square / 2 + margin) / (total + square)
    if errors >= 1:
        return limit
    # The normal approximation fails below one error, but the limit for none is known exactly.
    return errors * limit + (1 - errors) * total * (1 - _CONFIDENCE ** (1 / total))


@compiled
def _leaf_errors(counts: np.ndarray) -> float:
    total, most = 0.0, 0.0
    for count in counts:
        total, most = total + count, max(most, count)
    return likely_errors(total, total - most)


@compiled
def _errors_of_arrivals(
    leaves: np.ndarray, rows: np.ndarray, weights: np.ndarray, labels: np.ndarray, scratch: np.ndarray
) -> float:
    """The likely errors of leaves that hold just these arrivals. `scratch` is zero before and after."""
    for arrival, leaf in enumerate(leaves):
        scratch[leaf, labels[rows[arrival]]] += weights[arrival]
    errors = 0.0
    for arrival, leaf in enumerate(leaves):
        if scratch[leaf, labels[rows[arrival]]] > 0:
            errors += _leaf_errors(scratch[leaf])
            scratch[leaf] = 0.0
    return errors


def prune(tree: Tree, cases: Cases) -> None:
    """From the leaves up, put a leaf or its largest branch in a subtree's place if that should err less."""
    errors, sizes = [0.0] * len(tree.nodes), [0.0] * len(tree.nodes)
    scratch = np.zeros_like(tree.counts)
    stack: list[tuple[int, Part, bool]] = [(0, (np.arange(len(cases)), cases.weights), False)]
    while stack:
        node, part, children_pruned = stack.pop()
        children = tree.children(node)
        if not children_pruned:
            tree.counts[node] = counts = cases.by_class(*part)
            errors[node], sizes[node] = _leaf_errors(counts), sum(counts.tolist())
            if children:
                stack.append((node, part, True))
                stack += [(child, branch, False) for child, branch in _branches(tree, node, cases, part)]
            continue
        as_leaf, as_is = errors[node], sum(errors[children.start : children.stop])
        largest, raised = max(children, key=sizes.__getitem__), math.inf
        if tree.children(largest):
            arrived = arrivals(tree.nodes, tree.counts, cases.codes, largest, *part)
            raised = _errors_of_arrivals(*arrived, cases.labels, scratch)
        if as_leaf <= min(as_is, raised) + _SIMPLER_BY:
            tree.make_leaf(node)
        elif raised <= as_is + _SIMPLER_BY:
            tree.nodes[node, :VALUE] = tree.nodes[largest, :VALUE]
            stack.append((node, part, False))
        else:
            errors[node] = as_is


def _branches(tree: Tree, node: int, cases: Cases, part: Part) -> list[tuple[int, Part]]:
    children = tree.children(node)
    values = tree.nodes[children.start : children.stop, VALUE].copy()
    parts = divide(cases.codes[tree.nodes[node, ATTRIBUTE]], tree.nodes[node, CUT], values, part)
    return list(zip(children, parts, strict=True))


def prune_globally(tree: Tree) -> None:
    """Cut the subtrees that mend fewest errors a leaf, until training errors rise by one standard error."""
    parents = {node: parent for node, parent, _ in tree.walk()}
    as_leaf = tree.counts.sum(axis=1) - tree.counts.max(axis=1)
    mended, spare_leaves = np.zeros(len(as_leaf)), np.zeros(len(as_leaf))
    for node, parent in reversed(parents.items()):
        if node == tree.children(parent)[-1]:
            mended[parent] += as_leaf[parent]
            spare_leaves[parent] -= 1
        mended[parent] += mended[node] - as_leaf[node]
        spare_leaves[parent] += spare_leaves[node] + 1
    errors = max(as_leaf[0] - mended[0], 0)
    allowance = math.sqrt(errors * (1 - errors / tree.counts[0].sum()))
    while len(affordable := np.flatnonzero((spare_leaves > 0) & (mended <= allowance))):
        node = int(affordable[np.argmin((mended[affordable] / spare_leaves[affordable]).round(9))])
        cost, saved = mended[node], spare_leaves[node]
        allowance -= cost
        spare_leaves[[node, *(below for below, _, _ in tree.walk(node))]] = 0
        tree.make_leaf(node)
        while node:
            node = parents[node]
            mended[node] -= cost
            spare_leaves[node] -= saved
