"""Completion perplexity, verdict, time and peak memory of a spec."""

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
    overrides = {"seed": given.seed, "progress_bar": False} | given.set
    fit = pt.fit_spec(SPECS / f"{given.spec}.toml", train, **overrides)
    fitted, processor_seconds = time.perf_counter(), time.process_time()
    perplexity = fit.score(observed, scored).perplexity
    scoring_seconds, first = time.perf_counter() - fitted, perplexity
    if fit.settings["num_chains"] > 1:
        alone = one_chain(fit, 0)
        first = alone.score(observed, scored).perplexity
    diagnosis = fit.diagnose(ais=False)
    report(
        spec=given.spec,
        split="validation" if given.validation else "test",
        perplexity=perplexity,
        first_chain_perplexity=first,
        verdict=diagnosis.verdict,
        failed=diagnosis.checks.query("status == 'failed'")["detail"].tolist(),
        reproducible=int(fit.topics()["reproducible"].sum()),
        processor_seconds=processor_seconds,
        fit_seconds=fitted - began,
        score_seconds=scoring_seconds,
        peak_gigabytes=peak_gigabytes(),
        settings=fit.settings,
    )


if __name__ == "__main__":
    main()
