"""The inputs of `features.py`. Each function writes its files and returns an experiment.

`scale` is 1 or 10, and multiplies the work that the job needs: rows, columns, links or runs.
"""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd


def table(rows, text=6, numbers=4, classes=3, seed=0):
    """Text with rare values and missing cells, and decimal numbers. All depend on the class."""
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=rows)
    words = np.array([f"word {number}" for number in range(12)] + [None], object)
    columns = {
        f"t{seed}_{n}": words[(random.geometric(0.3, rows) + labels * n) % len(words)] for n in range(text)
    }
    columns |= {f"n{seed}_{n}": random.normal(labels % (n + 2), 1.5).round(4) for n in range(numbers)}
    return pd.DataFrame(columns | {"class": np.char.add("c", labels.astype(str))})


def sites(folder, frames, ending="csv"):
    files = {f"s{number}": f"s{number}.{ending}" for number in range(len(frames))}
    for file, frame in zip(files.values(), frames, strict=True):
        getattr(frame, f"to_{ending}")(folder / file, index=False)
    return files


def stacked(folder, frame, protocol="batched", ending="csv"):
    files = sites(folder, [frame[start::3] for start in range(3)], ending)
    return {"data": {"target": "class", "sites": files, "holdout": 0.1}, "learn": {"protocol": protocol}}


def joined(folder, rows, keys, protocol):
    orders, customers = table(rows), table(keys, seed=1).drop(columns="class")
    names = np.char.add("customer-", np.arange(keys).astype(str))
    orders["key"], customers["key"] = np.random.default_rng(2).choice(names, rows), names
    data = {"partition": "vertical", "target": "class", "keys": ["key"], "holdout": 0.1}
    return {"data": data | {"sites": sites(folder, [orders, customers])}, "learn": {"protocol": protocol}}


def divided(folder, frame, protocol):
    frame.to_csv(folder / "all.csv", index=False)
    data = {"partition": "vertical", "target": "class", "file": "all.csv", "split": 3, "holdout": 0.5}
    return {"data": data, "learn": {"protocol": protocol}}


def network(protocol, generator, peers, **more):
    data, topology = {"synthetic": {"rows": 30, "attributes": 4}}, {"generator": generator, "peers": peers}
    return {"data": data, "topology": topology, "learn": {"protocol": protocol}, **more}


def database(folder, scale):
    experiment = stacked(folder, table(3), "batched")
    for site in experiment["data"]["sites"]:
        with closing(sqlite3.connect(folder / f"{site}.db")) as connection:
            table(10_000 * scale).to_sql("rows", connection, index=False)
        experiment["data"]["sites"][site] = {"url": f"sqlite:///{site}.db", "table": "rows"}
    return experiment


def edge_list(folder, scale):
    random, peers = np.random.default_rng(0), np.arange(1, 3000 * scale)
    links = {"source": np.tile(peers, 2), "target": (random.random((2, len(peers))) * peers).ravel() // 1}
    frame = pd.DataFrame(links).astype(int).assign(latency_ms=random.uniform(1, 50, 2 * len(peers)).round(2))
    frame.to_csv(folder / "links.csv", index=False)
    return {"data": {"synthetic": {"rows": 30}, "split": 100 * scale}, "topology": {"file": "links.csv"}}


def many_tables(folder, scale):
    return {
        "data": {"partition": "vertical", "synthetic": {"rows": 200, "attributes": 3}, "split": 10 * scale}
    }


CHURN = {"peer_up_ms": 1000, "peer_down_ms": 300, "link_up_ms": 1000, "link_down_ms": 100}
SWEEP = {"learn.protocol": ["batched", "mobile", "tree", "gossip"], "topology.peers": [3, 4, 6, 8, 12]}

FEW_SITES = {
    "long CSV": lambda folder, scale: stacked(folder, table(100_000 * scale)),
    "long Parquet": lambda folder, scale: stacked(folder, table(100_000 * scale), "central", "parquet"),
    "SQLite": database,
    "wide table": lambda folder, scale: stacked(folder, table(600, 300 * scale, 100 * scale), "mobile"),
    "many classes": lambda folder, scale: stacked(folder, table(20_000, classes=30 * scale), "tree"),
    "many keys": lambda folder, scale: joined(folder, 30_000 * scale, 10_000 * scale, "batched"),
    "many keys, weighted": lambda folder, scale: joined(folder, 30_000 * scale, 10_000 * scale, "weighted"),
    "per-summary": lambda folder, scale: joined(folder, 5000, 30 * scale, "per-summary"),
    "secure-sum, wide": lambda folder, scale: stacked(
        folder, table(600, 30 * scale, 10 * scale), "secure-sum"
    ),
    "secure-product": lambda folder, scale: divided(folder, table(50_000 * scale), "secure-product"),
    "rule-pool": lambda folder, scale: divided(folder, table(5000 * scale), "rule-pool"),
}
MANY_SITES = {
    "many joined tables": many_tables,
    "dense network": lambda folder, scale: network("tree", "complete", round(150 * scale**0.5)),
    "long network": lambda folder, scale: network("mobile", "line", 200 * scale),
    "long network, tree": lambda folder, scale: network("tree", "ring", 500 * scale),
    "network from a file": edge_list,
    "heavy churn": lambda folder, scale: network("batched", "watts_strogatz", 200 * scale, churn=CHURN),
    "gossip": lambda folder, scale: network("gossip", "random_regular", round(100 * scale**0.5)),
    "secure-sum, many sites": lambda folder, scale: network("secure-sum", "barabasi_albert", 100 * scale),
    "long sweep": lambda folder, scale: network("tree", "ring", 3, repeats=5 * scale, sweep=SWEEP),
}
