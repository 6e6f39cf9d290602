"""What central training gives, worked out by SQLite and the standard library alone."""

import sqlite3
import statistics
from collections import Counter

import pytest


def sql_rows(stacks):
    """The natural join of stacks of tables, each a list of dicts; None is a missing cell."""
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    for number, tables in enumerate(stacks):
        names = list(tables[0][0])
        database.execute(f"create table t{number} ({', '.join(names)})")
        insert = f"insert into t{number} values ({', '.join(':' + name for name in names)})"
        for table in tables:
            database.executemany(insert, table)
    joined = " natural join ".join(f"t{number}" for number in range(len(stacks)))
    rows = [dict(row) for row in database.execute(f"select * from {joined}")]
    database.close()
    return rows


def assert_central(model, rows, keys=()):
    """`model`, as in model.json, holds exactly the counts and moments of `rows`."""
    target = model["target"]
    rows = [row for row in rows if row[target] is not None]
    assert model["classes"] == Counter(row[target] for row in rows)
    assert set(model["attributes"]) == set(rows[0]) - {target, *keys}
    for name, attribute in model["attributes"].items():
        for label in model["classes"]:
            cells = [row[name] for row in rows if row[target] == label and row[name] is not None]
            if attribute["type"] == "categorical":
                assert attribute["counts"][label] == Counter(cells), (name, label)
                continue
            assert attribute["count"][label] == len(cells), (name, label)
            if cells:
                assert attribute["mean"][label] == pytest.approx(statistics.mean(cells), rel=1e-9)
                assert attribute["variance"][label] == pytest.approx(statistics.pvariance(cells), rel=1e-9)
