"""Random graphs, protocols, Learners and faults, judged without the product's help.

`python -m tests.fault_sweep --runs 10000` plays many; `--first SEED --runs 1` plays one again.
"""

import argparse
import sys
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from random import Random

import networkx as nx
import pandas as pd

from tests.oracle import assert_central, sql_rows
from tests.runs import run_point

PATIENCE_MS = 3000
COUNTING = ["central", "per-summary", "batched", "mobile"]
PROTOCOLS = [
    *((protocol, "horizontal") for protocol in [*COUNTING, "tree", "gossip"]),
    *((protocol, "vertical") for protocol in [*COUNTING, "weighted"]),
]


def random_tables(random, sites, partition):
    if partition == "horizontal":
        # The column `home` would give away a site that is counted twice, or in another's place.
        return {
            site: [
                {"home": site, "x": random.choice("pqr"), "h": random.random(), "y": random.choice("ab")}
                for _ in range(random.randint(1, 4))
            ]
            for site in sites
        }
    tables = {
        site: [{"k": key, f"x{site}": random.choice("pq")} for key in ["u", *random.choices("uvw", k=2)]]
        for site in sites
    }
    tables[sites[0]] = [row | {"y": random.choice("ab")} for row in tables[sites[0]]]
    return tables


def random_changes(random, graph, learner, mended):
    """Faults early in the run, when they hurt. If `mended`, each ends before patience does."""
    changes, peers, links = [], list(graph), list(graph.edges)
    victims = peers if not mended and random.random() < 0.1 else [peer for peer in peers if peer != learner]
    for _ in range(random.randint(1, 7)):
        start_ms = random.choice([0, random.uniform(0, 60), random.uniform(0, 300), random.uniform(0, 900)])
        peer, link, group = random.choice(victims), random.choice(links), random.sample(peers, 2)
        fault, repair = random.choice(
            [
                ({"peer_down": peer}, {"peer_up": peer}),
                ({"link_down": link}, {"link_up": link}),
                ({"cut": group}, {"heal": True}),
                ({"link_up": {"between": group, "latency_ms": random.uniform(0, 40)}}, None),
            ]
        )
        changes.append({"at_ms": start_ms} | fault)
        if repair and (mended or random.random() < 0.4):
            longest_ms = random.choice([5, 300, PATIENCE_MS - 901 if mended else 3 * PATIENCE_MS])
            changes.append({"at_ms": start_ms + random.uniform(0, longest_ms)} | repair)
    return changes


def never_lost(graph, changes, learner):
    """Peers that reach the Learner by parts that no change ever touches."""
    steady = graph.copy()
    for change in changes:
        steady.remove_edges_from([change["link_down"]] if "link_down" in change else [])
        steady.remove_edges_from(list(nx.edge_boundary(steady, change.get("cut", []))))
    steady.remove_nodes_from([change.get("peer_down") for change in changes])
    return nx.node_connected_component(steady, learner) if learner in steady else set()


def play(seed):
    """Play and judge one run, and return its status."""
    random = Random(seed)
    protocol, partition = PROTOCOLS[seed % len(PROTOCOLS)]
    graph = nx.random_labeled_tree(random.randint(3, 12), seed=seed)
    graph.add_edges_from(random.sample(list(graph), 2) for _ in range(random.randint(0, 6)))
    graph = nx.relabel_nodes(graph, "n{}".format)
    sites = random.sample(list(graph), random.randint(3, len(graph)))[
        : 5 if partition == "vertical" else None
    ]
    tables, learner = random_tables(random, sites, partition), random.choice(list(graph))
    weather = random.choice(["mended", "mended", "lasting", "lasting", "churn"])
    changes = random_changes(random, graph, learner, weather == "mended")
    links = [{"between": link, "latency_ms": random.uniform(0, 25)} for link in graph.edges]
    churn = {"peer_up_ms": 1500, "peer_down_ms": 300, "link_up_ms": 1500, "link_down_ms": 200}
    result = run_point(
        {
            "seed": seed,
            "data": {"partition": partition, "target": "y", "keys": ["k"] if partition == "vertical" else []}
            | {"sites": {site: pd.DataFrame(table) for site, table in tables.items()}},
            "topology": {"links": links, "loss": random.choice([0, 0, 0.1]), "bandwidth_mbps": 0.5},
            "learn": {"protocol": protocol, "learner": learner, "patience_ms": PATIENCE_MS}
            | {"parallel": random.random() < 0.8},
            "changes": changes,
            "churn": churn if weather == "churn" else {},
        }
    )
    status, detail = result.row["status"], result.row["detail"]
    assert not any(hang in detail for hang in ("deadlock", "stands still", "max_time_ms")), detail
    contributors = result.model.contributors if result.model else []
    if status == "failed":
        assert result.model is None
    else:
        assert status == ("complete" if sorted(contributors) == sorted(sites) else "partial")
        assert partition == "horizontal" or status == "complete"
        used = [tables[site] for site in contributors]
        stacks = [used] if partition == "horizontal" else [[table] for table in used]
        assert_central(result.model.to_json(), sql_rows(stacks), ["k"])
    assert status == "complete" or (detail and weather != "mended"), detail
    safe = never_lost(graph, changes, learner).intersection(sites)
    if weather == "lasting" and (partition == "horizontal" or len(safe) == len(sites)):
        assert safe <= set(contributors), f"{sorted(safe)} were always in reach; {detail}"
    return status


def verdict(seed):
    try:
        return play(seed)
    except Exception:
        print(f"seed {seed} ({PROTOCOLS[seed % len(PROTOCOLS)]}):\n{traceback.format_exc()}", file=sys.stderr)
        return "WRONG"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    args = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        verdicts = Counter(pool.map(verdict, range(args.first, args.first + args.runs), chunksize=50))
    print(dict(verdicts))
    sys.exit("WRONG" in verdicts)
