import json
import random
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from p2pnb.data.sources import read_rows
from p2pnb.errors import InputError
from p2pnb.models.classifier import choose
from p2pnb.models.rules import Condition, PooledRules, Rule, RuleSet
from p2pnb.models.trees import learn_rules


def rule(column, value, label, confidence, **covered):
    return Rule(
        [Condition(column, "=" if isinstance(value, str) else ">", value)], label, covered, confidence
    )


def rule_set(*rules, method="c5.0", default="a", **classes):
    return RuleSet(method, classes, 2, list(rules), [Rule([], default, {}, 0.5)])


def rows(**columns):
    return read_rows(pd.DataFrame(columns), {name: name == "age" for name in columns}, {}, [])


def predictions(model, given):
    return "".join(model.classes[chosen] for chosen in choose(model.probabilities(given)))


AGE = rule_set(rule("age", 30.5, "b", 0.9, b=8), a=30, b=10)
JOB = rule_set(rule("job", "cook", "a", 0.7, a=13, b=5), a=30, b=10)


def test_the_vote_adds_confidences_and_falls_back_on_defaults():
    given = rows(age=[40, 40, 20, None], job=["cook", "pilot", "cook", None])
    found = PooledRules("y", [AGE, JOB], "vote").probabilities(given)
    assert found == pytest.approx(np.array([[0.7 / 1.6, 0.9 / 1.6], [0, 1], [1, 0], [1, 0]]))


def test_the_product_counts_the_prior_once():
    a, b = (1.5 / 10) * (14.5 / 20) / 0.75, (8.5 / 10) * (5.5 / 20) / 0.25
    found = PooledRules("y", [AGE, JOB]).probabilities(rows(age=[40], job=["cook"]))
    assert found[0] == pytest.approx([a / (a + b), b / (a + b)])


def test_a_party_whose_columns_are_absent_keeps_silent():
    sure = RuleSet("c5.0", {"a": 30, "b": 10}, 2, JOB.rules, [Rule([], "a", {"a": 17}, 0.9)])
    alone = PooledRules("y", [AGE]).probabilities(rows(age=[40]))
    assert PooledRules("y", [AGE, sure]).probabilities(rows(age=[40])) == pytest.approx(alone)


@pytest.mark.parametrize("combine", ["product", "vote"])
@pytest.mark.parametrize("stacked", [False, True])
@pytest.mark.parametrize(("method", "expected"), [("c5.0", "abab"), ("c4.5", "bbab")])
def test_one_party_gives_its_own_predictions(combine, stacked, method, expected):
    rules = (
        rule("age", 1.0, "b", 0.8, b=3),
        rule("job", "x", "a", 0.5, a=1, b=9),
        rule("age", 5.0, "a", 0.5, a=1),
    )
    model = PooledRules("y", [rule_set(*rules, method=method, default="b", a=90, b=10)], combine, stacked)
    assert predictions(model, rows(age=[9, 2, 0, 0], job=["x", "x", "x", "z"])) == expected


def test_a_stacked_party_does_not_veto_a_class_that_it_never_saw():
    north = rule_set(rule("job", "cook", "a", 0.9, a=50), rule("job", "vet", "b", 0.9, b=50), a=50, b=50)
    south = rule_set(rule("job", "cook", "a", 0.9, a=20), rule("job", "pilot", "c", 0.9, c=20), a=20, c=20)
    only = rule_set(default="a", a=200)
    model = PooledRules("y", [north, south, only], stacked=True)
    assert predictions(model, rows(job=["cook", "vet", "pilot"])) == "abc"


def test_sets_are_rebuilt_from_shuffled_records_but_only_whole():
    records = JOB.records(b"2") + AGE.records(b"1")
    random.Random(0).shuffle(records)
    assert RuleSet.from_records(records) == [AGE, JOB]
    for place, record in enumerate(records):
        for damaged in records[:place] + records[place + 1 :], [*records, record]:
            with pytest.raises(ValueError, match="missing or repeated"):
                RuleSet.from_records(damaged)


def test_json_is_read_back_without_numba():
    model = PooledRules("y", [AGE, JOB], "vote", stacked=True)
    assert PooledRules.from_json(json.loads(json.dumps(model.to_json() | {"format": 1}))) == model
    script = "import sys, p2pnb.models.rules; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("30.5", '"old"', "take a number"),
        ('"label": "b"', '"label": "z"', "names a class"),
        ('"job"', '"age"', "both as text and as numbers"),
        ('"a": 30', '"a": -1', "classes"),
        ('"product"', '"sum"', "combine"),
    ],
)
def test_a_damaged_model_is_refused(old, new, message):
    text = json.dumps(PooledRules("y", [AGE, JOB]).to_json())
    with pytest.raises(InputError, match=message):
        PooledRules.from_json(json.loads(text.replace(old, new)))


def test_the_text_gives_a_rule_a_line():
    assert PooledRules("y", [JOB]).text().splitlines()[2:4] == [
        "Set 1: C5.0 on 40 rows; rules that fit vote",
        "  if job = cook then a  [13 of 18 rows, confidence 0.700]",
    ]


@pytest.fixture(scope="module")
def paper_sets(public_data):
    def read(path):
        frame = pd.read_csv(path, keep_default_na=False, na_values=[""])
        return read_rows(frame, {n: n != "class" and t.kind in "if" for n, t in frame.dtypes.items()}, {}, [])

    names = ["breast", "crx", "landsat", "spambase", "vote"]
    files = {name: sorted((public_data / "uci" / name).glob("*.csv")) for name in names}
    return {name: (read(paths[-1]), read(paths[0])) for name, paths in files.items()}


def learnt(train, parties, method="c5.0"):
    blocks = np.array_split([name for name in train.names if name != "class"], parties)
    return [learn_rules(train, "class", block.tolist(), method=method) for block in blocks]


def accuracy(rule_sets, test, combine="product"):
    model = PooledRules("class", rule_sets, combine)
    return np.mean(np.array(model.classes)[choose(model.probabilities(test))] == test["class"].text())


@pytest.mark.parametrize(("method", "real"), [("c5.0", "C5.0"), ("c4.5", "C4.5r8")])
def test_rules_are_about_as_good_and_as_few_as_the_real_programs(public_data, paper_sets, method, real):
    reference = pd.read_csv(public_data / "uci/reference.csv").set_index(["learner", "model", "dataset"])
    shortfalls = []
    for name, (train, test) in paper_sets.items():
        theirs, (ours,) = reference.loc[real, "rules", name], learnt(train, 1, method)
        assert len(ours.rules) <= 1.5 * theirs["rules"]
        shortfalls.append(theirs["test_acc"] - accuracy([ours], test))
    assert max(shortfalls) <= 0.02
    assert np.mean(shortfalls) <= 0.005


def test_the_product_recovers_half_of_what_the_vote_loses(paper_sets):
    """By cross-validation, since a few rows of the small test files would decide it."""
    found = []
    for rows, _ in paper_sets.values():
        folds = np.random.default_rng(0).permutation(len(rows)) % 5
        for train, test in ((rows.take(folds != fold), rows.take(folds == fold)) for fold in range(5)):
            one, three = learnt(train, 1), learnt(train, 3)
            found.append([accuracy(one, test), accuracy(three, test, "vote"), accuracy(three, test)])
    central, vote, product = np.mean(found, axis=0)
    assert product - vote >= (central - vote) / 2 > 0
