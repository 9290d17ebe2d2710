"""How far does `until="converged"` get on the addresses, with 24 topics?

python benchmarks/until_converged.py lda
python benchmarks/until_converged.py dpfa
"""

import argparse
import time

import arviz
from common import report

import ppl_topics as pt

MODELS = {"lda": pt.models.lda(24), "dpfa": pt.models.dpfa((24, 12))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("--max-seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    corpus, wall, processor = (
        pt.datasets.state_of_the_union(),
        time.monotonic(),
        time.process_time(),
    )
    options = {"until": "converged", "max_seconds": given.max_seconds, "seed": given.seed}
    fit = pt.fit(MODELS[given.model], corpus, progress_bar=False, **options)
    wall, processor = time.monotonic() - wall, time.process_time() - processor
    found, shares = fit.diagnose(), fit.idata["posterior"]["prevalence"].to_dataset()
    report(
        model=given.model,
        stopped_by=fit.idata.attrs["stopped_by"],
        verdict=found.verdict,
        seconds=wall,
        cpu_seconds=processor,
        sweeps=int(fit.idata.attrs["steps_taken"]),
        topics_mixed=int((found.topics["status"] == "mixed").sum()),
        median_share_ess=float(arviz.ess(shares)["prevalence"].median()),
        median_share_r_hat=float(arviz.rhat(shares)["prevalence"].median()),
        failed=found.checks.query("status == 'failed'").index.tolist(),
    )


if __name__ == "__main__":
    main()
