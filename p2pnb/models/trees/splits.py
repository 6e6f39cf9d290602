"""The choice of a node's test, by gain ratio (Quinlan 1993, chapters 2 and 3; Quinlan 1996)."""

import math
from typing import NamedTuple

import numpy as np

from p2pnb.models.trees.compiled import compiled

MIN_CASES = 2.0
"""At least two branches of a test must hold this much weight."""

_SLACK = 1e-6
_POSITION = 2**32 - 1


class Costs(NamedTuple):
    """What a test must pay out of its gain, since the best of many tests gains something by chance."""

    attribute: float
    """The share of the bits that name the attribute, which the gain must reach."""
    threshold: float
    """The share of the bits that name the threshold. They are fewer if it lies in a wide gap."""
    branch: float
    """Bits for each branch past two."""


def entropy_terms(most: int) -> np.ndarray:
    """n log n for whole n up to `most`: looking it up is several times faster than a logarithm."""
    counts = np.arange(most + 1.0)
    return counts * np.log2(np.maximum(counts, 1))


@compiled
def _term(weight: float, terms: np.ndarray) -> float:
    if len(terms):
        return terms[np.uint64(weight)]
    return weight * math.log2(weight) if weight > 0 else 0.0


def sorted_keys(codes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each attribute, sorted integers that each hold a row's code above its position in `rows`."""
    keys = codes.take(rows, axis=1).astype(np.int64)
    keys <<= 32
    keys |= np.arange(len(rows))
    keys.sort()
    return keys


@compiled
def narrowed_keys(keys: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """The `sorted_keys` of the rows at some ascending `positions`, without sorting again."""
    moved = np.full(keys.shape[1], -1, np.int32)
    for new, old in enumerate(positions):
        moved[old] = new
    narrowed = np.empty(len(keys) * len(positions) + 1, np.int64)
    size = 0
    for key in keys.ravel():
        # Every key is written and only some are kept, as a branch here would often be mispredicted.
        position = moved[np.uint64(key & _POSITION)]
        narrowed[np.uint64(size)] = key & ~_POSITION | position
        size += position >= 0
    return narrowed[:size].reshape(len(keys), len(positions))


@compiled
def _cut(
    keys: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    known: np.ndarray,
    terms: np.ndarray,
    cost: float,
) -> tuple[float, float, int]:
    """The best threshold: the bits left, with its cost; the branches' sum of n log n; and its place."""
    total = known.sum()
    least = MIN_CASES - _SLACK
    low, low_terms = np.zeros(len(known)), np.zeros(len(known))
    mixed = 0.0
    for each in range(len(known)):
        low_terms[each] = _term(known[each], terms)
        mixed += low_terms[each]
    below, best, best_sizes, best_place = 0.0, np.inf, 0.0, 0
    for place in range(len(keys) - 1):
        position = np.uint64(keys[place] & _POSITION)
        label = np.uint64(labels[position])
        below += weights[position]
        if total - below < least:
            break
        low[label] += weights[position]
        both = _term(low[label], terms) + _term(known[label] - low[label], terms)
        mixed += both - low_terms[label]
        low_terms[label] = both
        if below >= least and keys[place] >> 32 != keys[place + 1] >> 32:
            sizes = _term(below, terms) + _term(total - below, terms)
            if sizes - mixed < best - _SLACK:
                best, best_sizes, best_place = sizes - mixed, sizes, place
    span, gap = (keys[-1] >> 32) - (keys[0] >> 32), (keys[best_place + 1] >> 32) - (keys[best_place] >> 32)
    return best + cost * math.log2(span / max(gap, 1)), best_sizes, best_place


@compiled
def _fan(
    keys: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    known: np.ndarray,
    terms: np.ndarray,
    cost: float,
) -> tuple[float, float, int]:
    """As `_cut`, for a branch to each value."""
    branch = np.zeros(len(known))
    size, sizes, mixed, large, branches = 0.0, 0.0, 0.0, 0, 0.0
    for place in range(len(keys)):
        position = keys[place] & _POSITION
        branch[labels[position]] += weights[position]
        size += weights[position]
        if place + 1 == len(keys) or keys[place] >> 32 != keys[place + 1] >> 32:
            large += size >= MIN_CASES - _SLACK
            sizes += _term(size, terms)
            branches += min(size, 1.0)
            size = 0.0
            for label in range(len(known)):
                mixed += _term(branch[label], terms)
                branch[label] = 0.0
    return sizes - mixed + cost * max(branches - 2, 0) if large >= 2 else np.inf, sizes, 0


@compiled
def best_test(
    keys: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
    numeric: np.ndarray,
    averaged: np.ndarray,
    terms: np.ndarray,
    costs: Costs,
) -> tuple[int, int, int]:
    """The attribute to test, or -1, and the codes on either side of its threshold.

    It has the best gain ratio of those whose gain reaches the mean gain of the `averaged` attributes.
    `keys` are `sorted_keys`. `terms` are `entropy_terms`, or empty if some weight is a fraction.
    """
    total = counts.sum()
    gains, ratios = np.zeros(len(keys)), np.zeros(len(keys))
    places = np.zeros(len(keys), np.int64)
    gain_sum, gain_count = 0.0, 0
    known = np.empty(len(counts))
    for attribute in range(len(keys)):
        for label in range(len(counts)):
            known[label] = counts[label]
        start = 0
        while start < len(labels) and keys[attribute, start] < 0:
            position = keys[attribute, start] & _POSITION
            known[labels[position]] -= weights[position]
            start += 1
        if start == len(labels) or keys[attribute, start] >> 32 == keys[attribute, -1] >> 32:
            continue
        if numeric[attribute]:
            left, sizes, place = _cut(keys[attribute, start:], labels, weights, known, terms, costs.threshold)
        else:
            left, sizes, place = _fan(keys[attribute, start:], labels, weights, known, terms, costs.branch)
        gain = _term(known.sum(), terms) - left
        for weight in known:
            gain -= _term(weight, terms)
        if gain > (_SLACK if numeric[attribute] else -_SLACK):
            spread = _term(total, terms) - sizes - _term(total - known.sum(), terms)
            gains[attribute], ratios[attribute], places[attribute] = gain, gain / spread, start + place
            gain_sum += gain * averaged[attribute]
            gain_count += averaged[attribute]
    if gain_count == 0:
        return -1, 0, 0
    enough = max(gain_sum / gain_count - 1e-3 * total, costs.attribute * math.log2(gain_count))
    best, best_ratio = -1, 0.0
    for attribute in range(len(keys)):
        if gains[attribute] >= enough and ratios[attribute] > best_ratio + 1e-9:
            best, best_ratio = attribute, ratios[attribute]
    if best < 0:
        return -1, 0, 0
    return best, keys[best, places[best]] >> 32, keys[best, places[best] + 1] >> 32
