"""Real tables, divided among sites, give the central model."""

import csv
import tomllib

import pytest

import p2pnb
from tests.oracle import assert_central, sql_rows
from tests.reference import EXPERIMENTS


def read(path, columns=None, numeric=()):
    with path.open(newline="") as file:
        return [
            {
                name: float(row[name]) if row[name] and name in numeric else row[name] or None
                for name in columns or row
            }
            for row in csv.DictReader(file)
        ]


@pytest.mark.parametrize("partition", ["horizontal", "vertical"])
@pytest.mark.parametrize("name", ["landsat", "vote"])
def test_a_split_set_gives_the_central_model(public_data, name, partition):
    train = public_data / "uci" / name / "train.csv"
    rows = read(train, numeric=[f"x{number}" for number in range(1, 37)])
    data = {"file": train, "test": train.with_name("test.csv"), "target": "class", "partition": partition}
    protocols = ["central", "batched", "mobile", "tree" if partition == "horizontal" else "weighted"]
    results = p2pnb.run({"data": data | {"split": 4}, "sweep": {"learn.protocol": protocols}}, jobs=1)
    for run in range(len(protocols)):
        assert_central(results.saved_model(run).to_json(), rows)
    assert set(results.runs["accuracy"].round(3)) == {0.796 if name == "landsat" else 0.919}


def test_the_flights_give_the_counts_of_their_sql_join(public_data):
    numeric = [
        "arr_delay",
        "hour",
        "distance",
        "year",
        "seats",
        "temp",
        "humid",
        "wind_speed",
        "pressure",
        "visib",
    ]
    columns = {
        "flights": ["arr_delay", "tailnum", "carrier", "origin", "time_hour", "dest", "hour", "distance"],
        "planes": ["tailnum", "year", "manufacturer", "seats"],
        "airlines": ["carrier", "name"],
        "weather": ["origin", "time_hour", "temp", "humid", "wind_speed", "pressure", "visib"],
    }
    rows = sql_rows(
        [[read(public_data / "flights" / f"{name}.csv", used, numeric)] for name, used in columns.items()]
    )
    for row in rows:
        row["built"], delay = row.pop("year"), row["arr_delay"]
        row["arr_delay"] = None if delay is None else "<=15" if delay <= 15 else ">15"
    config = tomllib.loads((EXPERIMENTS / "flights.toml").read_text())
    del config["data"]["holdout"]
    results = p2pnb.run(config, jobs=1)
    for run in range(len(results)):
        assert_central(results.saved_model(run).to_json(), rows, ["tailnum", "carrier", "time_hour"])
