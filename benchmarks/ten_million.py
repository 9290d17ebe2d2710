"""One pass of DPFA by SGNHT over ten million documents in a store: time, memory and perplexity.

    python benchmarks/ten_million.py DATA/wikipedia SCRATCH [--layers 1024 512 256 --batch 8192]

The documents are the Wikipedia sample, repeated. The store needs 6 GB in SCRATCH, and is used again
if it is there. The time is that of `fit` in a new process, with reading and compiling.
"""

import argparse
import math
import time
import warnings
from pathlib import Path
from typing import Any

from common import SPECS, load_split, parser, report
from scaling import apart

import ppl_topics as pt

DOCUMENTS, SPEC = 10_000_000, SPECS / "dpfa-millions.toml"
SAMPLING_SHARE, DRAWS = 0.2, 10


def write_store(data: Path, path: Path) -> None:
    from ppl_topics.corpus.stores.writer import writing
    from ppl_topics.files import atomic_write

    sample = load_split(data).train
    whole, rest = divmod(DOCUMENTS, len(sample))
    pieces = [sample.counts] * whole + [sample.counts[:rest]]
    with atomic_write(path, overwrite=False) as scratch, writing(scratch) as writer:
        for piece in pieces:
            writer.add_labels(piece.shape[0], None, None)
        writer.finish(pieces, sum(piece.nnz for piece in pieces), sample.vocabulary, None)


def fit(path: Path, saved: Path, given: argparse.Namespace) -> dict[str, Any]:
    from ppl_topics.api.specs import read_spec

    options = read_spec(SPEC)[1]
    options["batch_size"] = given.batch or options["batch_size"]
    steps = math.ceil(given.share * DOCUMENTS / options["batch_size"])
    thinning = math.ceil(SAMPLING_SHARE * steps / DRAWS)
    lengths = {"num_samples": DRAWS * thinning, "num_warmup": steps - DRAWS * thinning}
    options |= lengths | {"thinning": thinning, "seed": given.seed}
    began, processor = time.perf_counter(), time.process_time()
    with warnings.catch_warnings(record=True, action="always", category=pt.TopicsWarning) as said:
        found = pt.fit(pt.models.dpfa(given.layers), pt.CorpusStore(path), **options)
    times = time.perf_counter() - began, time.process_time() - processor
    found.save(saved, overwrite=True)
    figures = {"seconds": times[0], "processor_seconds": times[1]}
    return figures | {"warnings": [str(warning.message) for warning in said]}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("scratch", type=Path, help="a folder for the store and the fit")
    arguments.add_argument("--layers", type=int, nargs="+", default=[128, 64, 32])
    arguments.add_argument("--batch", type=int, help="documents; larger ones suit more topics")
    arguments.add_argument("--share", type=float, default=1, help="of the pass")
    given = arguments.parse_args()
    given.scratch.mkdir(parents=True, exist_ok=True)
    store, saved = given.scratch / "ten-million.h5ad", given.scratch / f"fit-{given.layers[0]}.nc"
    if not store.exists():
        apart(write_store, given.data, store)
    figures = apart(fit, store, saved, given)
    perplexity = pt.load(saved).score(*load_split(given.data)[1:], sweeps=200).perplexity
    report(layers=given.layers, share=given.share, **figures, perplexity=perplexity)


if __name__ == "__main__":
    main()
