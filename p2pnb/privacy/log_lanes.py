"""Log-likelihoods in fixed point, so that adding them under masks multiplies probabilities.

A score is one wrapping integer of several 64-bit words, lowest first. Arrays are words by classes by rows.
"""

from dataclasses import dataclass

import numpy as np

from p2pnb.privacy.masks import noise_words

_UNITS_PER_NAT = 2.0**40
"""Rounding then stays far below the difference at which two classes tie."""
_WORD = 2.0**64
_GAUSSIAN_WORDS = 3


def add(total: np.ndarray, term: np.ndarray, sign: int = 1) -> None:
    """Add or subtract in place, carrying from word to word."""
    step, wrapped = (np.add, np.less) if sign > 0 else (np.subtract, np.greater)
    for place in range(len(term)):
        word = term[place]
        for target in total[place:-1]:
            result = step(target, word)
            word = wrapped(result, target)
            target[...] = result
        step(total[-1], word, out=total[-1])


@dataclass(frozen=True)
class LogLanes:
    """The layout of scores. It depends on nothing secret."""

    parties: int
    gaussian: bool
    """Whether any party has a numeric column. A narrow curve's logarithms overflow one word."""
    smoothed: bool

    @property
    def _score_words(self) -> int:
        return _GAUSSIAN_WORDS if self.gaussian else 1

    @property
    def _has_zeros(self) -> bool:
        return self.gaussian or not self.smoothed

    @property
    def words(self) -> int:
        """Where a probability can be zero there is a top word, which only a zero makes large."""
        return self._score_words + self._has_zeros

    def encode(self, log_likelihoods: np.ndarray, seed: bytes, stream: int) -> np.ndarray:
        """How far each class falls short of the row's best. Raises `OverflowError` if too far.

        From the party's own `seed`, each row gets a random level, which leaves only the ratios between
        classes to be read in a sum. A zero becomes noise, which drowns the other parties' scores too.
        """
        zero = np.isinf(log_likelihoods) if self._has_zeros else None
        with np.errstate(invalid="ignore", over="ignore"):
            units = log_likelihoods.max(axis=0) - log_likelihoods
            units *= _UNITS_PER_NAT
        if zero is not None:
            units[zero] = 0
        if units.max() * self.parties >= _WORD**self._score_words / 2:
            raise OverflowError
        lanes = np.zeros((self.words, *units.shape), np.uint64)
        for place in range(self._score_words - 1, 0, -1):
            lanes[place], units = np.divmod(units, _WORD**place)
        lanes[0] = np.rint(units, out=units)
        add(lanes, noise_words(seed, (self._score_words, 1, units.shape[1]), 2 * stream))
        if zero is not None:
            np.copyto(lanes, noise_words(seed, lanes.shape, 2 * stream + 1), where=zero)
        return lanes

    def decode(self, total: np.ndarray) -> np.ndarray:
        """Classes by rows: the log-likelihoods in a sum of all parties' scores, less each row's best."""
        zero = total[-1] > self.parties if self._has_zeros else np.zeros(total.shape[1:], bool)
        scores = total[: self._score_words].copy()
        best, none_yet = scores[:, 0], zero[0]
        for number in range(1, len(zero)):
            gap = scores[:, number].copy()
            add(gap, best, -1)
            better = none_yet | ((gap[-1].view(np.int64) < 0) & ~zero[number])
            best, none_yet = np.where(better, scores[:, number], best), none_yet & zero[number]
        add(scores, best[:, None].copy(), -1)
        logs = scores[0] / -_UNITS_PER_NAT
        for place in range(1, len(scores)):
            logs -= scores[place] * (_WORD**place / _UNITS_PER_NAT)
        logs[zero] = -np.inf
        return logs
