"""Masks, shares, rings and fixed point, each against plain integer arithmetic."""

from itertools import combinations
from random import Random

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from p2pnb.privacy.log_lanes import LogLanes, add
from p2pnb.privacy.masks import KeyPair, add_up, noise
from p2pnb.privacy.ring import Ring
from p2pnb.privacy.sharing import PRIME, combine, split

KEYS = st.binary(min_size=32, max_size=32)
WORDS = st.lists(
    st.sampled_from([0, 1, 2**63, 2**64 - 1]) | st.integers(0, 2**64 - 1), min_size=3, max_size=3
)


def test_only_the_two_owners_share_a_seed():
    one, other, third = (KeyPair(bytes([number]) * 32) for number in (8, 16, 24))
    assert one.seed_with(other.public) == other.seed_with(one.public) != third.seed_with(one.public)
    with pytest.raises(ValueError, match="shared key"):
        one.seed_with(bytes(32))


def test_noise_is_aes_and_its_streams_do_not_overlap():
    assert noise(bytes(32), 16).hex() == "dc95c078a2408989ad48a21492842087"
    assert noise(bytes(32), 16, stream=1) not in noise(bytes(32), 1 << 16)


@given(st.binary(min_size=40, max_size=40), KEYS)
def test_opposite_masks_cancel(vector, seed):
    masked = add_up([vector], [(1, seed)], 40)
    assert masked != vector
    assert add_up([masked, add_up([], [(-1, seed)], 40)], [], 40) == vector


@given(KEYS | st.just(b"\xff" * 32), st.integers(2, 5), st.integers(0, 2**32))
def test_any_threshold_of_shares_gives_the_secret_and_fewer_do_not(secret, threshold, seed):
    shares = list(enumerate(split(secret, threshold, 5, Random(seed).randbytes)))
    assert all(combine(dict(some)) == secret for some in combinations(shares, threshold))
    assert all(combine(dict(some)) != secret for some in combinations(shares, threshold - 1))


def test_shares_lie_in_a_field():
    assert all(pow(base, PRIME - 1, PRIME) == 1 for base in (2, 3, 5, 7))


@pytest.mark.parametrize("size", [2, 3, 6, 15, 16, 17, 18, 60, 200])
def test_sites_that_hold_together_are_one_component_and_each_has_a_majority(size):
    ring, random = Ring(map(str, range(size))), Random(size)
    graph = nx.DiGraph({site: ring.neighbours(site) for site in ring.sites})
    assert nx.reciprocity(graph) == 1
    assert 2 * ring.quorum > 1 + graph.out_degree("0")
    verdicts = set()
    for _ in range(100):
        width, start = random.randint(0, size // 2), random.randrange(size)
        gaps = {(start + half + step) % size for half in (0, size // 2) for step in range(width)}
        kept = [s for at, s in enumerate(ring.sites) if at not in gaps and random.random() < 0.95]
        part = graph.subgraph(kept)
        expected = bool(kept) and all(1 + degree >= ring.quorum for _, degree in part.out_degree)
        assert ring.holds_together(kept) == expected
        assert not expected or nx.is_strongly_connected(part)
        verdicts.add(expected)
    assert verdicts == {True, False}
    assert not ring.holds_together([*ring.sites, "stranger"])


@given(WORDS, WORDS, st.sampled_from([1, -1]), st.integers(1, 3))
def test_words_carry_as_integers_do(one, other, sign, length):
    def whole(words):
        return sum(int(word) << 64 * place for place, word in enumerate(words))

    total = np.array(one, np.uint64)[:, None]
    add(total, np.array(other[:length], np.uint64)[:, None], sign)
    assert whole(total[:, 0]) == (whole(one) + sign * whole(other[:length])) % 2**192


def summed(lanes, *parties):
    total = np.zeros((lanes.words, *np.shape(parties[0])), np.uint64)
    for number, logs in enumerate(parties):
        add(total, lanes.encode(np.array(logs, float), bytes([number]) * 32, 0))
    return total


def test_a_huge_score_costs_the_other_classes_no_precision():
    lanes = LogLanes(2, gaussian=True, smoothed=True)
    logs = lanes.decode(summed(lanes, [[-1e30], [-1], [-2]], [[0], [-0.5], [-0.125]]))
    assert logs[:, 0].tolist() == [pytest.approx(-1e30), 0, -0.625]
    with pytest.raises(OverflowError):
        summed(lanes, [[-1e50], [0]])


def test_a_sum_shows_neither_the_level_of_a_row_nor_anything_under_a_zero():
    lanes = LogLanes(2, gaussian=False, smoothed=False)
    total = summed(lanes, [[-1.0] * 4000, [-np.inf] * 4000], [[-2.0] * 4000, [-3.0] * 4000])
    assert lanes.decode(total).tolist() == [[0] * 4000, [-np.inf] * 4000]
    for words in total[0, 0], total[0, 1] - total[0, 0], total[1, 1]:
        assert np.unpackbits(words.view(np.uint8)).reshape(-1, 64).mean(axis=0) == pytest.approx(
            0.5, abs=0.04
        )
