"""The choice among draft rules by minimum description length (Quinlan 1993, chapter 5)."""

import heapq
import math

import numpy as np

from p2pnb.models.trees.cases import Cases
from p2pnb.models.trees.compiled import compiled
from p2pnb.models.trees.drafts import Draft

_VOTING_BIT_COST = 0.4
_ORDERED_BIT_COST = 0.5
"""What a bit of a rule counts for beside a bit of error: under one, as many rules would serve as well."""

_LEAST_LIFT = 0.95
"""A voting rule must be about as sure of its class as the class's share of all rows is."""

_MOST_ROUNDS = 30
"""The price of an error moves between rounds, so the search might otherwise circle."""

_VOTE_UNITS = 10**6
"""Votes are whole numbers, so that taking one back leaves no rounding behind."""


def voting_rules(drafts: list[Draft], cases: Cases) -> list[Draft]:
    """C5.0's choice: the rules that do best when all that fit a row vote. The most confident come first."""
    least = _LEAST_LIFT * cases.by_class(slice(None)) / cases.weights.sum()
    drafts = [draft for draft in drafts if draft.confidence >= least[draft.label]]
    ballot = _Ballot(cases.labels, cases.weights, len(cases.classes), unopposed=-1)
    search = _Search(drafts, [draft.label for draft in drafts], ballot, cases, _VOTING_BIT_COST)
    search.cover()
    chosen = search.shortest()
    return sorted(chosen, key=lambda draft: (draft.label, -draft.confidence))


def ordered_rules(drafts: list[Draft], cases: Cases) -> list[Draft]:
    """C4.5's choice: rules for each class against the rest, in a list where the first that fits decides."""
    groups = []
    for label in range(len(cases.classes)):
        own = [draft for draft in drafts if draft.label == label]
        ballot = _Ballot((cases.labels == label).astype(np.int32), cases.weights, 2, unopposed=0)
        if chosen := _Search(own, [1] * len(own), ballot, cases, _ORDERED_BIT_COST).shortest():
            groups.append(sorted(chosen, key=lambda draft: -draft.confidence))
    return _without_harmful(_fewest_false_alarms_first(groups, cases), cases)


def default_class(uncovered: np.ndarray, overall: np.ndarray) -> int:
    """The commonest class among the rows that no rule covers; of equals, the commonest overall."""
    return int(np.lexsort((-overall, -uncovered.round(6)))[0])


class _Ballot:
    """The votes that the rules chosen so far cast on each row. With none, a row is given `unopposed`."""

    def __init__(self, labels: np.ndarray, weights: np.ndarray, classes: int, unopposed: int) -> None:
        wrong = labels != unopposed
        self._state = (np.zeros((len(labels), classes), np.int64), wrong, labels, weights, unopposed)
        self.total = float(weights.sum())
        self.errors = float(weights[wrong].sum())

    def extra_errors(self, rows: np.ndarray, label: int, vote: int) -> float:
        return _recount(*self._state, rows, label, vote, False)

    def cast(self, rows: np.ndarray, label: int, vote: int) -> None:
        self.errors += _recount(*self._state, rows, label, vote, True)

    def bits_an_error(self, classes: int) -> float:
        """What it takes to point out one more wrong row, and to name its true and its given class."""
        odds = (self.total - self.errors + 1) / (max(self.errors, 0) + 1)
        return math.log2(max(odds, 2)) + 2 * math.log2(max(classes - 1, 1))


@compiled
def _recount(
    votes: np.ndarray,
    wrong: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    unopposed: int,
    rows: np.ndarray,
    label: int,
    vote: int,
    commit: bool,
) -> float:
    """The change in errors if `vote` is added to `label` on `rows`."""
    change = 0.0
    for row in rows:
        if not commit and wrong[row] == ((labels[row] == label) == (vote < 0)):
            continue  # More for the right class spoils no right row, and more for another mends no wrong one.
        winner, most = unopposed, 0
        for other in range(votes.shape[1]):
            tally = votes[row, other] + vote * (other == label)
            if tally > most:
                winner, most = other, tally
        change += weights[row] * (int(winner != labels[row]) - int(wrong[row]))
        if commit:
            votes[row, label] += vote
            wrong[row] = winner != labels[row]
    return change


class _Search:
    """A search for the drafts that, with the errors that they leave, take the fewest bits to state."""

    def __init__(
        self, drafts: list[Draft], labels: list[int], ballot: _Ballot, cases: Cases, bit_cost: float
    ) -> None:
        self._drafts, self._labels, self._ballot = drafts, labels, ballot
        self._classes, self._bit_cost = len(cases.classes), bit_cost
        self._bits = [draft.bits(cases) for draft in drafts]
        self._votes = [round(draft.confidence * _VOTE_UNITS) for draft in drafts]
        """What toggling each draft would cast, which is negative once it is chosen."""
        self._chosen = 0

    def cover(self) -> None:
        """Start from the most confident drafts down, taking each that mends more than one error."""
        for number in sorted(range(len(self._drafts)), key=lambda number: -self._votes[number]):
            if self._ballot.extra_errors(*self._move(number)) < -1:
                self._toggle(number)

    def shortest(self) -> list[Draft]:
        """Add or remove one draft at a time while that saves bits."""
        for _ in range(_MOST_ROUNDS):
            if not self._improve(self._ballot.bits_an_error(self._classes)):
                break
        return [draft for draft, vote in zip(self._drafts, self._votes, strict=True) if vote < 0]

    def _improve(self, error_bits: float) -> bool:
        """Make the moves that save bits, best first. Each is priced again when its turn comes."""
        priced = ((self._extra_bits(number, error_bits), number) for number in range(len(self._drafts)))
        queue = sorted(move for move in priced if move[0] < 0)
        improved = bool(queue)
        while queue:
            _, number = heapq.heappop(queue)
            if (extra := self._extra_bits(number, error_bits)) >= 0:
                continue
            if queue and extra > queue[0][0]:
                heapq.heappush(queue, (extra, number))
            else:
                self._toggle(number)
        return improved

    def _extra_bits(self, number: int, error_bits: float) -> float:
        vote = self._votes[number]
        # The order of the rules says nothing, which makes each one cheaper the more there are.
        stated = self._bit_cost * max(self._bits[number] - math.log2(self._chosen + (vote > 0)), 1)
        return round(
            self._ballot.extra_errors(*self._move(number)) * error_bits + math.copysign(stated, vote), 6
        )

    def _move(self, number: int) -> tuple[np.ndarray, int, int]:
        return self._drafts[number].rows, self._labels[number], self._votes[number]

    def _toggle(self, number: int) -> None:
        self._ballot.cast(*self._move(number))
        self._chosen += 1 if self._votes[number] > 0 else -1
        self._votes[number] *= -1


def _fewest_false_alarms_first(groups: list[list[Draft]], cases: Cases) -> list[Draft]:
    """Order the classes, each time taking the one whose rules wrongly claim least of the unclaimed rows."""
    claims = {group[0].label: np.unique(np.concatenate([draft.rows for draft in group])) for group in groups}
    false = {label: rows[cases.labels[rows] != label] for label, rows in claims.items()}
    unclaimed, ordered = cases.weights.copy(), []
    while groups:
        first = min(groups, key=lambda group: unclaimed[false[group[0].label]].sum())
        groups = [group for group in groups if group is not first]
        unclaimed[claims[first[0].label]] = 0
        ordered += first
    return ordered


def _without_harmful(rules: list[Draft], cases: Cases) -> list[Draft]:
    """Drop, one at a time, each rule without which the list would make fewer errors."""
    while rules:
        first, second = np.full((2, len(cases)), len(rules))
        for number, rule in reversed(list(enumerate(rules))):
            second[rule.rows] = first[rule.rows]
            first[rule.rows] = number
        default = default_class(cases.by_class(first == len(rules)), cases.by_class(slice(None)))
        labels = np.array([*(rule.label for rule in rules), default])
        gained = (labels[first] == cases.labels).astype(int) - (labels[second] == cases.labels)
        worth = np.bincount(first, gained * cases.weights, len(labels))[:-1].round(6)
        if worth.min() >= 0:
            break
        del rules[worth.argmin()]
    return rules
