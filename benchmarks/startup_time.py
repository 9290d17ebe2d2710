"""The wall time of a command that fits DPFA 128-64-32 for two sweeps, which is nearly all start-up.

It runs once with nothing compiled, and then again with everything cached.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from common import parser, report

FIT = "--layers 128-64-32 --chains 1 --warmup 1 --samples 1"
LATER_RUNS = 3


def main() -> None:
    data = parser(__doc__).parse_args().data
    files = [data / "train.npz", "--vocab", data / "vocab.txt"]
    with tempfile.TemporaryDirectory() as folder:
        environment = {name: x for name, x in os.environ.items() if not name.startswith("JAX_")}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        environment |= {"NUMBA_CACHE_DIR": f"{folder}/numba", "XDG_CACHE_HOME": folder}

        def run(number: int) -> float:
            command = [sys.executable, "-m", "ppl_topics.cli", "fit", *files, *FIT.split()]
            command += ["--out", f"{folder}/{number}.nc"]
            began = time.perf_counter()
            subprocess.run(command, env=environment, check=True, capture_output=True)
            return time.perf_counter() - began

        report(run="first", seconds=run(0))
        report(run="later", seconds=statistics.median(map(run, range(1, 1 + LATER_RUNS))))


if __name__ == "__main__":
    main()
