"""The wall time of `ppl-topics demo`: first with nothing compiled, then with the kernels cached."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import report


def main() -> None:
    command = Path(sys.executable).with_name("ppl-topics")
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/cache", "XDG_CACHE_HOME": folder}
        for run in ("first", "second"):
            began = time.perf_counter()
            arguments = [command, "demo", "--out", f"{folder}/{run}"]
            subprocess.run(arguments, env=environment, check=True, capture_output=True)
            report(run=run, seconds=time.perf_counter() - began)


if __name__ == "__main__":
    main()
