"""Whether a short SGNHT fit predicts as well as 200 Gibbs sweeps, and in what share of their time.

Both fit the default DPFA at 128-64-32 with one chain, and are scored by `Fit.score`; Gibbs keeps
draws from its last 50 sweeps. Times include compiling and leave out scoring.
"""

import json
from typing import Any

from common import Split, load_split, parser, peak_gigabytes, report

import ppl_topics as pt

GIBBS = {
    "method": "gibbs",
    "start": "independent",
    "num_warmup": 150,
    "num_samples": 50,
    "thinning": 2,
}
SGNHT = {"method": "sgnht", "num_warmup": 1200, "num_samples": 400, "thinning": 8}
SGNHT |= {"batch_size": 768, "local_warmup": 3, "local_samples": 2, "revisits": 2}


def measure(split: Split, options: dict[str, Any], bursty: bool) -> tuple[float, float]:
    model = pt.models.dpfa((128, 64, 32), bursty=bursty)
    fit = pt.fit(model, split.train, num_chains=1, progress_bar=False, **options)
    seconds = fit.idata.attrs["sampling_seconds"]
    perplexity = fit.score(split.observed, split.scored).perplexity
    report(
        perplexity=perplexity,
        seconds=seconds,
        peak_gigabytes=peak_gigabytes(),
        settings=fit.settings,
    )
    return perplexity, seconds


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--set", type=json.loads, default={}, help="SGNHT's options, as JSON")
    arguments.add_argument("--without-gibbs", action="store_true", help="for comparing options")
    arguments.add_argument("--bursty", action="store_true", help="with repeated words")
    given = arguments.parse_args()
    split = load_split(given.data, validation=given.validation)

    perplexity, seconds = measure(split, SGNHT | {"seed": given.seed} | given.set, given.bursty)
    if not given.without_gibbs:
        goal, gibbs_seconds = measure(split, GIBBS | {"seed": given.seed}, given.bursty)
        report(perplexity_over_gibbs=perplexity / goal, time_over_gibbs=seconds / gibbs_seconds)


if __name__ == "__main__":
    main()
