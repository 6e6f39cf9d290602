"""The tree grower that C4.5 and C5.0 share."""

import numpy as np

from p2pnb.models.rules import Method
from p2pnb.models.trees.cases import Cases
from p2pnb.models.trees.splits import MIN_CASES, best_test, entropy_terms, sort_keys
from p2pnb.models.trees.tree import VALUE, Part, Tree, divide

_MANY_VALUES = 0.3
"""Text with this many values a row, such as a name, has a gain too flattering to count towards the mean."""

_ATTRIBUTE_COST = {"c5.0": 0.9, "c4.5": 0.0}
"""See `best_test`. It keeps trees on noisy data as small as C5.0's."""

_TWO_WAYS = np.arange(2)


def grow(cases: Cases, method: Method) -> Tree:
    """Split until no test gains anything, then undo the splits that mend no training error."""
    chooser = _Chooser(cases, _ATTRIBUTE_COST[method])
    nodes, counts = [[-1] * 5], [cases.by_class(slice(None))]
    stack = [(0, (np.arange(len(cases)), cases.weights))]
    while stack:
        node, part = stack.pop()
        attribute, cut = chooser.test(part, counts[node])
        if attribute < 0:
            continue
        column = cases.codes[attribute]
        values = _TWO_WAYS if cut >= 0 else np.setdiff1d(column[part[0]].astype(np.int64), -1)
        nodes[node][:VALUE] = attribute, cut, len(nodes), len(nodes) + len(values)
        for value, branch in zip(values.tolist(), divide(column, cut, values, part), strict=True):
            stack.append((len(nodes), branch))
            nodes.append([-1, -1, -1, -1, value])
            counts.append(cases.by_class(*branch))
    return _collapse(Tree(np.array(nodes, np.int64), np.array(counts)))


class _Chooser:
    def __init__(self, cases: Cases, attribute_cost: float) -> None:
        self._attribute_cost = attribute_cost
        self._cases = cases
        self._numeric = np.array([attribute.numeric for attribute in cases.attributes], bool)
        sizes = np.array([len(attribute.values) for attribute in cases.attributes])
        few = self._numeric | (sizes < _MANY_VALUES * cases.weights.sum())
        self._averaged = few if few[sizes > 1].any() else np.ones_like(few)
        self._terms = entropy_terms(len(cases))

    def test(self, part: Part, counts: np.ndarray) -> tuple[int, int]:
        """The `ATTRIBUTE` and `CUT` of the node that `part` reaches."""
        rows, weights = part
        by_class = counts.tolist()
        if sum(by_class) < 2 * MIN_CASES - 1e-6 or sum(by_class) - max(by_class) < 0.5:
            return -1, -1
        keys = sort_keys(self._cases.codes, rows)
        keys.sort()
        terms = self._terms if (weights == 1).all() else self._terms[:0]
        labels = self._cases.labels[rows]
        attribute, low, high = best_test(
            keys, labels, weights, counts, self._numeric, self._averaged, terms, self._attribute_cost
        )
        if attribute < 0 or not self._numeric[attribute]:
            return attribute, -1
        values = np.asarray(self._cases.attributes[attribute].values)
        middle = values.searchsorted(values[low] / 2 + values[high] / 2, "right") - 1
        return attribute, min(max(int(middle), low), high - 1)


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
