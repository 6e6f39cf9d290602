"""Every feature through each interface, at its usual size and at ten times that.

command: the whole process of `p2pnb run`, with its files, plots and report.
python:  `p2pnb.run` in memory, once its libraries are loaded.
live:    the whole process of `p2pnb run --live --no-plots`, which simulates the run too.
Each cell is the CPU seconds of all processes and the peak MiB of the largest, at 1 and at 10 times.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import tomli_w
from meter import measure
from workloads import FEW_SITES, MANY_SITES

IN_PYTHON = """
import sys, time, p2pnb
warm = {"data": {"dataset": "iris", "holdout": 0.5, "split": 3}, "learn": {"protocol": sys.argv[1]}}
p2pnb.run(warm, overrides={"data.partition": sys.argv[2]}).runs
start_s = time.process_time()
assert "failed" not in set(p2pnb.run("run.toml", jobs=1).runs["status"])
print(time.process_time() - start_s)
"""
RUN = ["-m", "p2pnb", "run", "run.toml", "--overwrite", "--out"]
AFTERWARDS = {
    "long CSV": {"predict": ["predict", "out/runs/0/model.json", "s0.csv"]},
    "rule-pool": {"predict": ["predict", "out/runs/0/model.json", "all.csv"]},
    "network from a file": {"topology": ["topology", "links.csv"]},
    "long sweep": {"plot": ["plot", "out", "--x", "peers", "--y", "bytes", "--by", "protocol"]},
}


def interfaces(name, experiment):
    """The arguments to Python for each way of using a workload."""
    protocol = experiment.get("learn", {}).get("protocol", "batched")
    ways = {
        "command": [*RUN, "out"],
        "python": ["-c", IN_PYTHON, protocol, experiment["data"].get("partition", "horizontal")],
    }
    if name in FEW_SITES:
        ways["live"] = [*RUN, "live", "--live", "--no-plots", "--set", "topology.latency_ms=0"]
    return ways | {way: ["-m", "p2pnb", *arguments] for way, arguments in AFTERWARDS.get(name, {}).items()}


def costs(name, scale, folder, wanted):
    folder.mkdir(parents=True, exist_ok=True)
    experiment = (FEW_SITES | MANY_SITES)[name](folder, scale)
    (folder / "run.toml").write_text(tomli_w.dumps(experiment))
    for way, arguments in interfaces(name, experiment).items():
        if not wanted or way in wanted:
            cost, printed = measure(arguments, folder)
            if way in ("command", "live") and " failed" in printed:
                sys.exit(f"{name}: {printed}")
            yield way, (float(printed) if way == "python" else cost["cpu_s"], cost["peak_mb"])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help=f"of {[*FEW_SITES, *MANY_SITES]}; by default all")
    parser.add_argument("--way", action="append", help="only this interface")
    parser.add_argument("--keep", type=Path, help="leave the inputs in this folder, for profiling")
    options = parser.parse_args()
    print(
        "| Work | Through | Seconds | Ten times | Growth | MiB | Ten times |\n|---|---|--:|--:|--:|--:|--:|"
    )
    for name in options.names or [*FEW_SITES, *MANY_SITES]:
        with TemporaryDirectory() as scratch:
            home = (options.keep or Path(scratch)) / name
            small, large = (dict(costs(name, scale, home / str(scale), options.way)) for scale in (1, 10))
        for way, (small_s, small_mib) in small.items():
            large_s, large_mib = large[way]
            figures = (
                f"{small_s:.2f} | {large_s:.2f} | {large_s / small_s:.1f} | {small_mib:.0f} | {large_mib:.0f}"
            )
            print(f"| {name} | {way} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
