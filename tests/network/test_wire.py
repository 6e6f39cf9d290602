import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from p2pnb.network.wire import decoder, encode

decode_array = decoder(np.ndarray).decode


@given(st.lists(st.integers(-(2**200), 2**200) | st.sampled_from([127, 128, -129, 2**31, 2**63 - 1, 2**63])))
def test_integers_of_any_size_survive(numbers):
    assert decode_array(encode(np.array([numbers, numbers], object))).tolist() == [numbers, numbers]


@given(st.lists(st.floats()))
def test_floats_survive(numbers):
    np.testing.assert_array_equal(decode_array(encode(np.array(numbers))), numbers)


def test_small_counts_take_a_byte_each_whatever_their_type():
    assert {len(encode(np.full(200, 100, kind))) for kind in (np.int8, np.int64, object)} == {207}


def test_other_objects_are_refused():
    with pytest.raises(TypeError, match="cannot carry a function"):
        encode(lambda: None)
