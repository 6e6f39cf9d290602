"""Draft rules: the paths of a tree, less the conditions that do not earn their place."""

import math
from dataclasses import dataclass

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from p2pnb.models.rules import Condition, Operator
from p2pnb.models.trees.cases import Cases
from p2pnb.models.trees.compiled import compiled
from p2pnb.models.trees.prune import likely_errors
from p2pnb.models.trees.tree import ATTRIBUTE, CUT, VALUE, Tree

Test = tuple[int, Operator, int]
"""A condition in codes: an attribute, how it is compared, and with what."""


@dataclass(frozen=True)
class Draft:
    tests: tuple[Test, ...]
    label: int
    rows: np.ndarray
    """The training rows that pass every test."""
    right: float
    wrong: float

    @property
    def confidence(self) -> float:
        """Laplace's estimate of how often the rule is right."""
        return (self.right + 1) / (self.right + self.wrong + 2)

    def bits(self, cases: Cases) -> float:
        """The length of the rule's description. The order of its tests says nothing."""
        bits = -math.log2(math.factorial(len(self.tests)))
        for number, operator, _ in self.tests:
            choices = math.log2(len(cases.attributes[number].values))
            bits += math.log2(len(cases.attributes)) + (choices if operator == "=" else 1 + choices / 2)
        return bits

    def conditions(self, cases: Cases) -> list[Condition]:
        found = []
        for number, operator, code in self.tests:
            attribute = cases.attributes[number]
            value = attribute.values[code] if operator == "=" else attribute.threshold(code)
            found.append(Condition(attribute.name, operator, value))
        return found


def draft_rules(tree: Tree, cases: Cases) -> list[Draft]:
    """A distinct rule for each node. Inner nodes give short ones, which serve rows with missing cells."""
    steps = list(tree.walk())
    passing = np.zeros((max((depth for _, _, depth in steps), default=0), -(-len(cases) // 64)), np.uint64)
    labels, nodes = tree.counts.argmax(axis=1).tolist(), tree.nodes.tolist()
    path: list[Test] = []
    drafts: dict[tuple[tuple[Test, ...], int], Draft] = {}
    for node, parent, depth in steps:
        path[depth - 1 :] = [_test(nodes[parent], nodes[node])]
        packed = np.packbits(_passes(path[-1], cases), bitorder="little")
        passing[depth - 1].view(np.uint8)[: len(packed)] = packed
        label = labels[node]
        kept, total, wrong = _generalise(passing[:depth], cases.labels, cases.weights, label)
        tests = tuple(sorted(path[place] for place in kept))
        if (tests, label) not in drafts and total > 0:
            rows = _set_bits(np.bitwise_and.reduce(passing[kept]))
            drafts[tests, label] = Draft(tests, label, rows, total - wrong, wrong)
    return list(drafts.values())


def _test(parent: list[int], child: list[int]) -> Test:
    if parent[CUT] < 0:
        return parent[ATTRIBUTE], "=", child[VALUE]
    return parent[ATTRIBUTE], ">" if child[VALUE] else "<=", parent[CUT]


def _passes(test: Test, cases: Cases) -> np.ndarray:
    attribute, operator, code = test
    column = cases.codes[attribute]
    if operator == "<=":
        return column.view(np.uint32) <= code  # Unsigned, a missing cell's -1 is above every code.
    return column == code if operator == "=" else column > code


def _set_bits(words: np.ndarray) -> np.ndarray:
    return np.unpackbits(words.view(np.uint8), bitorder="little").view(bool).nonzero()[0].astype(np.uint32)


@compiled
def _error_rate(total: float, wrong: float) -> float:
    return likely_errors(total, wrong) / total if total > 0 else 1.0


@compiled
def _near_misses(passing: np.ndarray, kept: list[int]) -> np.ndarray:
    """A bit for each row that fails at most one of the `kept` tests."""
    none, at_most_one = passing[kept[0]].copy(), passing[kept[0]] | ~np.uint64(0)
    for place in range(1, len(kept)):
        passed = passing[kept[place]]
        for word in range(len(passed)):
            at_most_one[word] = at_most_one[word] & passed[word] | none[word]
            none[word] &= passed[word]
    return at_most_one


@compiled
def _generalise(
    passing: np.ndarray, labels: np.ndarray, weights: np.ndarray, label: int
) -> tuple[list[int], float, float]:
    """Drop the test whose loss most lowers the pessimistic error rate, until any loss would raise it.

    `passing` has a bit for each test and row. Returns the tests kept, and the weight covered and wrong.
    """
    kept = list(range(len(passing)))
    # Entry t is for the rows that fail test t alone; the last entry is for those that fail none.
    total, wrong = np.zeros(len(passing) + 1), np.zeros(len(passing) + 1)
    counted = np.zeros(passing.shape[1], np.uint64)
    while True:
        near = _near_misses(passing, kept)
        for word in range(len(near)):
            fresh = near[word] & ~counted[word]
            while fresh:
                bit = trailing_zeros(fresh)
                fresh &= fresh - np.uint64(1)
                row, entry = word * 64 + np.int64(bit), -1
                for test in kept:
                    entry += (test + 1) * int(np.int64(~passing[test, word] >> bit & np.uint64(1)))
                if row < len(labels):
                    total[entry] += weights[row]
                    wrong[entry] += weights[row] * (labels[row] != label)
        counted = near
        weakest, lowest = -1, _error_rate(total[-1], wrong[-1])
        for place, test in enumerate(kept):
            rate = _error_rate(total[-1] + total[test], wrong[-1] + wrong[test])
            if rate <= lowest + 1e-12:
                weakest, lowest = place, rate
        if weakest < 0 or len(kept) == 1:
            return kept, total[-1], wrong[-1]
        test = kept.pop(weakest)
        total[-1] += total[test]
        wrong[-1] += wrong[test]
