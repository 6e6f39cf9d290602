"""CPU time and peak memory of whole runs on large networks, each in a fresh process.

The network is Barabasi-Albert with m = 2, and each peer has 100 rows of 10 attributes.
With no arguments it plays the standard set; `scale.py tree 1000000` plays one run.
"""

import argparse
import json
import resource
import subprocess
import sys
import time

import p2pnb

STANDARD = [
    *([protocol, peers] for protocol in ("tree", "batched") for peers in ("10000", "100000")),
    ["tree", "10000", "--churn"],
    ["mobile", "10000"],
    ["gossip", "1000"],
]


def measure(protocol, peers, churn):
    config = {
        "data": {"synthetic": {"rows": 100, "attributes": 10}},
        "topology": {"generator": "barabasi_albert", "m": 2, "peers": 10},
        "learn": {"protocol": protocol},
        "churn": {"peer_up_ms": 5000, "peer_down_ms": 200} if churn else {},
    }
    assert len(p2pnb.run(config).runs) == 1  # Imports stay out of the ratio between sizes.
    config["topology"]["peers"] = peers
    start_s = time.process_time()
    row = p2pnb.run(config).runs.iloc[0]
    return {
        "protocol": protocol,
        "peers": peers,
        "churn": churn,
        "status": row["status"],
        "cpu_s": round(time.process_time() - start_s, 2),
        "peak_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
        "simulated_ms": round(row["time_ms"]),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("protocol", nargs="?")
    parser.add_argument("peers", nargs="?", type=int, default=10_000)
    parser.add_argument(
        "--churn", action="store_true", help="peers are up 5,000 ms and down 200 ms on average"
    )
    args = parser.parse_args()
    if args.protocol:
        print(json.dumps(measure(args.protocol, args.peers, args.churn)))
    else:
        for arguments in STANDARD:
            subprocess.run([sys.executable, __file__, *arguments], check=True)
