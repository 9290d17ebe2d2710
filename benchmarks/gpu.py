"""On a GPU: the proofs of the primitives and samplers, then the time of a DPFA 128-64-32 sweep."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
from common import load_split, report
from stepping import step_seconds, take_steps

import ppl_topics as pt
from ppl_topics.families.factor.methods.gibbs import GibbsMethod
from ppl_topics.runtime.batches import training_batch

PROOFS = [
    "tests/ops",
    "tests/families/factor/test_joint_distribution.py",
    "tests/families/factor/test_gates.py",
    "tests/families/factor/test_gradients.py",
    "tests/families/factor/test_minibatch_methods.py",
]
WARMUP, SWEEPS, TARGET_MILLISECONDS = 200, 20, 5


def simulated(documents: int = 11_284, words: int = 2000) -> pt.Corpus:
    """As many documents and words as 20 Newsgroups has, with 60 tokens in each document."""
    rng = np.random.default_rng(0)
    topics = rng.dirichlet(np.full(words, 0.05), 128)
    return pt.Corpus(rng.poisson(60 * rng.dirichlet(np.full(128, 0.05), documents) @ topics))


def sweep_milliseconds(corpus: pt.Corpus, warmup: int = WARMUP, sweeps: int = SWEEPS) -> float:
    method, batch = GibbsMethod(), jax.device_put(training_batch(corpus.counts))
    state = method.init(jax.random.key(0), pt.models.dpfa((128, 64, 32)), corpus.shape, warmup)
    return 1000 * step_seconds(method, take_steps(method, state, batch, warmup), batch, sweeps)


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
    command = [sys.executable, "-m", "pytest", "-q", "-k", "not tuned", *PROOFS]
    proved = subprocess.run(command, cwd=Path(__file__).parent.parent).returncode == 0
    report(
        device=jax.devices()[0].device_kind,
        proofs="passed" if proved else "FAILED",
        corpus=data.name if data else "simulated",
        milliseconds=sweep_milliseconds(corpus),
        target_on_an_h100=TARGET_MILLISECONDS,
    )
    return 0 if proved else 1


if __name__ == "__main__":
    sys.exit(main())
