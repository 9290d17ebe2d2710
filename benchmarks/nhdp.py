"""An nHDP's tree as a picture, and how far its likelihoods' errors can be trusted."""

import time
from pathlib import Path

from common import SPECS, load_split, parser, report

import ppl_topics as pt

DOCUMENTS, MORE_EFFORT = 50, 8


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--fit", type=Path, required=True, help="made if it does not exist")
    arguments.add_argument("--out", type=Path, required=True, help="the picture")
    given = arguments.parse_args()
    train, observed, _ = load_split(given.data, validation=given.validation)
    if not given.fit.exists():
        pt.fit_spec(SPECS / "nhdp-svb.toml", train, seed=given.seed).save(given.fit)
    fit = pt.load(given.fit)
    tree = fit.topic_tree()
    pt.reporting.plot_topic_tree(tree, count=50).savefig(given.out, dpi=90)

    documents = observed.take(observed.lengths > 0).take(slice(DOCUMENTS))
    fit.log_likelihood(documents.take([0]))  # compiles
    began = time.process_time()
    usual = fit.log_likelihood(documents)
    seconds = time.process_time() - began
    careful = fit.log_likelihood(documents, effort=MORE_EFFORT)
    gaps = usual["log_prob"] - careful["log_prob"]
    errors = (usual["std_error"] ** 2 + careful["std_error"] ** 2) ** 0.5
    report(
        topics_in_use=int((~tree["unused"]).sum()),
        mean_tokens=float(documents.lengths.mean()),
        cpu_seconds_per_document=seconds / len(documents),
        median_std_error=float(usual["std_error"].median()),
        flagged=int(usual["flagged"].sum()),
        mean_gap=float(gaps.mean()),
        largest_unflagged_gap=float(gaps[~usual["flagged"]].abs().max()),
        beyond_two_errors=int((gaps.abs() > 2 * errors).sum()),
        perplexity=pt.evaluation.per_token_perplexity(usual),
        careful_perplexity=pt.evaluation.per_token_perplexity(careful),
    )


if __name__ == "__main__":
    main()
