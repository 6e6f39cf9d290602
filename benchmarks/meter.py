"""The cost of a Python process and its children."""

import json
import resource
import subprocess
import sys
import time


def measure(arguments, folder):
    """The cost of Python with these arguments, and what it printed.

    A child's peak memory starts from its parent's, so this small script stands in between.
    """
    return json.loads(subprocess.check_output([sys.executable, __file__, *arguments], cwd=folder))


if __name__ == "__main__":
    start_s = time.perf_counter()
    printed = subprocess.check_output([sys.executable, *sys.argv[1:]], text=True)
    wall_s, used = time.perf_counter() - start_s, resource.getrusage(resource.RUSAGE_CHILDREN)
    cost = {"wall_s": wall_s, "cpu_s": used.ru_utime + used.ru_stime, "peak_mb": used.ru_maxrss / 1024}
    print(json.dumps([cost, printed]))
