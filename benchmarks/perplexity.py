"""Completion perplexity, time and peak memory of a spec, by default with one chain."""

import json
import time

from common import SPECS, load_split, one_chain, parser, peak_gigabytes, report

import ppl_topics as pt


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("spec", help="the name of a file in models/, without .toml")
    arguments.add_argument("--set", type=json.loads, default={}, help="overrides, as JSON")
    given = arguments.parse_args()
    train, observed, scored = load_split(given.data, validation=given.validation)

    began = time.perf_counter()
    overrides = {"num_chains": 1, "seed": given.seed, "progress_bar": False} | given.set
    fit = pt.fit_spec(SPECS / f"{given.spec}.toml", train, **overrides)
    fitted = time.perf_counter()
    perplexity = fit.score(observed, scored).perplexity
    scoring_seconds, first = time.perf_counter() - fitted, perplexity
    if fit.settings["num_chains"] > 1:
        alone = one_chain(fit, 0)
        first = alone.score(observed, scored).perplexity
    report(
        spec=given.spec,
        split="validation" if given.validation else "test",
        perplexity=perplexity,
        first_chain_perplexity=first,
        fit_seconds=fitted - began,
        score_seconds=scoring_seconds,
        peak_gigabytes=peak_gigabytes(),
        settings=fit.settings,
    )


if __name__ == "__main__":
    main()
