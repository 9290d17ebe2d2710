"""On a GPU: the samplers' proofs, the parts of a DPFA 128-64-32 sweep, and a default fit.

It is meant to take under eight minutes. The proofs run in other processes, while this one compiles
and makes the fit, so the fit's time is an upper bound. The sweep is timed when they have finished.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
from common import load_split, report
from sweep_profile import LAYERS, profile

import ppl_topics as pt

JOINT = "tests/families/factor/test_joint_distribution.py"
PROOFS = [
    f"{JOINT}::test_the_jax_versions_keep_the_joint_distribution",
    "tests/ops/test_contract.py",
    "tests/ops/test_random_primitives.py",
    "tests/families/factor/test_gates.py",
    "tests/families/factor/test_gradients.py",
]
PROCESSES, TARGET_MILLISECONDS = 8, 2


def simulated(documents: int = 11_284, words: int = 2000) -> pt.Corpus:
    """As many documents and words as 20 Newsgroups has, with 60 tokens in each document."""
    rng = np.random.default_rng(0)
    topics = rng.dirichlet(np.full(words, 0.05), 128)
    return pt.Corpus(rng.poisson(60 * rng.dirichlet(np.full(128, 0.05), documents) @ topics))


def default_fit(corpus: pt.Corpus) -> None:
    began = time.perf_counter()
    fit = pt.fit(pt.models.dpfa(LAYERS), corpus, progress_bar=False)
    report(default_fit_seconds=time.perf_counter() - began, verdict=fit.diagnose().verdict)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="20 Newsgroups; simulated if left out")
    data = parser.parse_args().data
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # the proofs share the GPU with us
    if jax.default_backend() != "gpu":
        print(
            f"Error: JAX sees no GPU, only {jax.default_backend()}, so nothing was checked. On a "
            "machine with one, install JAX's build for it: see docs/fitting.md.",
            file=sys.stderr,
        )
        return 2
    corpus = load_split(data).train if data else simulated()
    began, options = time.perf_counter(), ["-q", "-n", str(PROCESSES), "-k", "not tuned"]
    command = [sys.executable, "-m", "pytest", *options, *PROOFS]
    with subprocess.Popen(command, cwd=Path(__file__).parent.parent) as proofs:
        default_fit(corpus)
    profile(corpus, seed=0)
    proved = proofs.returncode == 0
    report(
        device=jax.devices()[0].device_kind,
        proofs="passed" if proved else "FAILED",
        corpus=data.name if data else "simulated",
        target_sweep_ms_on_an_h100=TARGET_MILLISECONDS,
        seconds=time.perf_counter() - began,
    )
    return 0 if proved else 1


if __name__ == "__main__":
    sys.exit(main())
