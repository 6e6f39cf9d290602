"""The tree grower that C4.5 and C5.0 share."""

import numpy as np

from p2pnb.models.rules import Method
from p2pnb.models.trees.cases import Cases
from p2pnb.models.trees.splits import MIN_CASES, Costs, best_test, entropy_terms, narrowed_keys, sorted_keys
from p2pnb.models.trees.tree import VALUE, Tree, divide

_MANY_VALUES = 0.3
"""Text with this many values a row, such as a name, has a gain too flattering to count towards the mean."""

_COSTS = {"c5.0": Costs(0.7, 0.6, 0.6), "c4.5": Costs(0.0, 0.6, 1.0)}
"""Set by cross-validation."""

_SORT_COST = 10
"""Sorting a key takes about as long as passing over this many of its parent's."""


def grow(cases: Cases, method: Method) -> Tree:
    """Split until no test gains enough, then undo the splits that mend no training error."""
    return _collapse(_Grower(cases, method).grow())


class _Grower:
    def __init__(self, cases: Cases, method: Method) -> None:
        self._cases = cases
        self._costs = _COSTS[method]
        self._numeric = np.array([attribute.numeric for attribute in cases.attributes], bool)
        sizes = np.array([len(attribute.values) for attribute in cases.attributes])
        few = self._numeric | (sizes < _MANY_VALUES * cases.weights.sum())
        self._averaged = few if few[sizes > 1].any() else np.ones_like(few)
        self._terms = entropy_terms(len(cases))
        self._nodes: list[list[int]] = []
        self._counts: list[np.ndarray] = []
        self._open: list[tuple[int, np.ndarray, np.ndarray, np.ndarray | None, np.ndarray]] = []
        """Nodes to split: their rows and weights, their parent's keys, and their positions among those."""

    def grow(self) -> Tree:
        everything = np.arange(len(self._cases))
        self._add(-1, everything, self._cases.weights, None, everything)
        while self._open:
            node, rows, weights, keys, positions = self._open.pop()
            if keys is None or keys.shape[1] > _SORT_COST * len(rows):
                keys = sorted_keys(self._cases.codes, rows)
            else:
                keys = narrowed_keys(keys, positions)
            self._split(node, rows, weights, keys)
        return Tree(np.array(self._nodes, np.int64), np.array(self._counts))

    def _add(
        self,
        value: int,
        rows: np.ndarray,
        weights: np.ndarray,
        keys: np.ndarray | None,
        positions: np.ndarray,
    ) -> None:
        """A new leaf, which is left open if it is large and mixed enough to split."""
        self._nodes.append([-1, -1, -1, -1, value])
        self._counts.append(self._cases.by_class(rows, weights))
        counts = self._counts[-1].tolist()
        if sum(counts) > 2 * MIN_CASES - 1e-6 and sum(counts) - max(counts) >= 0.5:
            self._open.append((len(self._nodes) - 1, rows, weights, keys, positions))

    def _split(self, node: int, rows: np.ndarray, weights: np.ndarray, keys: np.ndarray) -> None:
        terms = self._terms if (weights == 1).all() else self._terms[:0]
        labels, counts = self._cases.labels[rows], self._counts[node]
        attribute, low, high = best_test(
            keys, labels, weights, counts, self._numeric, self._averaged, terms, self._costs
        )
        if attribute < 0:
            return
        cells = self._cases.codes[attribute][rows]
        if self._numeric[attribute]:
            cut, values = self._cases.attributes[attribute].between(low, high), np.arange(2)
        else:
            cut, values = -1, np.unique(cells[cells >= 0]).astype(np.int64)
        self._nodes[node][:VALUE] = attribute, cut, len(self._nodes), len(self._nodes) + len(values)
        waiting = len(self._open)
        for value, (positions, shared) in zip(
            values.tolist(), divide(cells, weights, cut, values), strict=True
        ):
            self._add(value, rows[positions], shared, keys, positions)
        # The largest branch is grown last, so that few ancestors' keys are in memory at once.
        self._open[waiting:] = sorted(self._open[waiting:], key=lambda entry: -len(entry[1]))


def _collapse(tree: Tree) -> Tree:
    errors = (tree.counts.sum(axis=1) - tree.counts.max(axis=1)).tolist()
    for node in reversed(range(len(errors))):
        if children := tree.children(node):
            below = sum(errors[children.start : children.stop])
            if below < errors[node] - 1e-3:
                errors[node] = below
            else:
                tree.make_leaf(node)
    return tree
