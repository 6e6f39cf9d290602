"""Every counting protocol, at every Learner, gives the counts of a real join or union."""

from itertools import combinations
from math import prod
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from p2pnb import InputError
from p2pnb.models import join
from tests.oracle import assert_central, sql_rows
from tests.runs import learn

JOINING = ["central", "per-summary", "batched", "mobile", "weighted"]
STACKING = ["central", "per-summary", "batched", "mobile", "tree", "gossip"]


def random_table(random, names):
    def cell(name, may_lack):
        if may_lack and random.random() < 0.08:
            return None
        return (
            round(random.gauss(5, 3), 3)
            if name.startswith("number")
            else random.choice("pqr"[: 2 + len(name) % 2])
        )

    return [{name: cell(name, row > 0) for name in names} for row in range(random.randint(1, 9))]


def random_schema(random):
    """The columns of up to five linked tables: chains, stars, cycles and keys of two columns."""
    count = random.randint(2, 5)
    columns = [[f"text{site}", f"number{site}"][: random.randint(0, 2)] for site in range(count)]
    groups = [{site, random.randrange(site)} for site in range(1, count)]
    groups += [
        set(random.sample(range(count), random.randint(2, count))) for _ in range(random.randint(0, 2))
    ]
    links = {f"link{number}": group for number, group in enumerate(groups[:5])}
    for name, sites in [*links.items(), ("y", random.sample(range(count), random.choice([1, 1, 2, count])))]:
        for site in sites:
            columns[site].append(name)
    shared = [name for name in links if random.random() < 0.4]
    return columns, [name for name in links if name not in shared], shared


def with_relay(sites):
    return {"links": [["relay", site] for site in sites]}


@settings(max_examples=60)
@given(st.integers(0, 2**32), st.sampled_from(["vertical", "mixed"]))
def test_joins_match_sql(seed, partition):
    random = Random(seed)
    columns, keys, shared = random_schema(random)
    if partition == "mixed" and any(set(one) == set(other) for one, other in combinations(columns, 2)):
        partition = "vertical"
    stacks = [
        [random_table(random, names) for _ in range(random.randint(1, 2) if partition == "mixed" else 1)]
        for names in columns
    ]
    sites = {f"s{i}{j}": table for i, tables in enumerate(stacks) for j, table in enumerate(tables)}
    rows = [row for row in sql_rows(stacks) if row["y"] is not None]
    labelled = [row for table in sites.values() for row in table if row.get("y", "") is not None]
    n, r = len(sites), prod(len({row.get(name) for row in labelled} - {None}) for name in keys + shared)
    exchanges = {"central": n, "per-summary": 3 * n * r, "batched": 3 * n, "mobile": n, "weighted": 2 * n}
    for protocol in JOINING:
        learner = {"learner": random.choice([*sites, "relay"]), "parallel": random.random() < 0.5}
        result = learn(
            sites,
            protocol,
            settings=learner,
            topology=with_relay(sites),
            partition=partition,
            keys=keys,
            shared=shared,
        )
        if rows:
            assert (result.row["status"], result.row["exchanges"]) == ("complete", exchanges[protocol])
            assert_central(result.model.to_json(), rows, keys)
        else:
            assert (result.row["status"], result.model) == ("failed", None)
            assert "empty" in result.row["detail"]


@settings(max_examples=25)
@given(st.integers(0, 2**32))
def test_unions_match_sql(seed):
    random = Random(seed)
    names = ["text", "texts", "number", "y"]
    sites = {
        f"s{site}": random_table(random, random.sample(names, 4)) for site in range(random.randint(1, 6))
    }
    rows = sql_rows([list(sites.values())])
    for protocol in STACKING:
        learner = {"learner": random.choice([*sites, "relay"])}
        result = learn(sites, protocol, settings=learner, topology=with_relay(sites))
        assert_central(result.model.to_json(), rows)
        if protocol not in ("tree", "gossip"):
            assert result.row["exchanges"] == len(sites) * (3 if protocol == "per-summary" else 1)


@pytest.mark.parametrize("protocol", JOINING)
def test_counts_stay_exact_far_past_64_bits(protocol):
    sites = {
        f"s{n}": {"k": ["a"] * 700 + ["b"] * 300, f"x{n}": ["p", "q", "q", "q"] * 250} for n in range(10)
    }
    sites["s0"]["y"] = ["yes"] * 700 + ["no"] * 300
    sites["s9"]["height"] = [1.0, 3.0] * 500
    result = learn(sites, protocol, partition="vertical", keys=["k"], test={"x3": ["p"]})
    model = result.model.to_json()
    assert model["classes"] == {"no": 300**10, "yes": 700**10}
    assert model["attributes"]["x3"]["counts"]["yes"] == {"p": 175 * 700**9, "q": 525 * 700**9}
    assert model["attributes"]["height"]["count"] == model["classes"]
    assert model["attributes"]["height"]["variance"] == pytest.approx({"no": 1, "yes": 1})
    assert result.classified[1][0, 0] == pytest.approx(3**10 / (3**10 + 7**10), rel=1e-9)


def test_counts_too_large_for_a_float_still_classify():
    sites = {f"s{n}": {"k": ["a"] * 100, f"x{n}": [1.0, 3.0] * 50} for n in range(160)}
    sites["s0"] = {"k": ["a"] * 4, "x0": list("pppq"), "y": list("aaab")}
    result = learn(sites, partition="vertical", keys=["k"], test={"x0": ["q", None], "x7": [2.5, 1.0]})
    assert result.model.to_json()["classes"]["b"] == 100**159
    assert result.classified[1].ravel() == pytest.approx([0, 1, 0.75, 0.25])


def test_missing_keys_join_nothing_and_the_rest_are_reported():
    sites = {"a": {"k": ["x", None, None], "y": ["p"] * 3}, "b": {"k": ["x", None, None], "v": list("uvw")}}
    result = learn(sites, partition="vertical", keys=["k"])
    assert result.model.to_json()["classes"] == {"p": 1}
    assert (result.tables["sites"]["rows"], result.tables["sites"]["rows_joined"]) == ([3, 3], [1, 1])


def test_per_summary_refuses_a_huge_cross_product_that_batched_never_builds():
    keys = {name: [f"{name}{n}" for n in range(1000)] for name in "ijk"}
    sites = {"a": keys | {"y": ["p", "q"] * 500}, "b": keys | {"v": ["u"] * 1000}}
    with pytest.raises(InputError, match="6000000000 requests"):
        learn(sites, "per-summary", partition="vertical", keys=list(keys))
    assert learn(sites, partition="vertical", keys=list(keys)).model.to_json()["classes"] == {
        "p": 500,
        "q": 500,
    }


def test_a_cycle_too_large_to_count_is_refused(monkeypatch):
    monkeypatch.setattr(join, "MAX_CYCLE_CELLS", 500)
    pairs = [(f"v{one}", f"v{other}") for one in range(10) for other in range(10)]
    sites = {name: [dict(zip(name, pair, strict=True)) for pair in pairs] for name in ("ij", "jk", "ki")}
    sites["ij"] = [row | {"y": "p"} for row in sites["ij"]]
    with pytest.raises(InputError, match="cycle that needs a table of 1,000 counts"):
        learn(sites, partition="vertical", keys=list("ijk"))
