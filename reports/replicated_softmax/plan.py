"""What is fitted and measured, with the published figures."""

from typing import NamedTuple

from ppl_topics.runtime.effort import Effort
from reports.harness.fits import Spec, spec

NEWSGROUPS, NIPS = "20 Newsgroups", "NIPS"
DOCUMENTS, QUERIES = 500, 1500  # test documents, at most
AT_MEAN = Effort(at_mean=True)


class Row(NamedTuple):
    corpus: str
    model: str
    published: int | None
    spec: Spec | None
    effort: Effort = AT_MEAN

    @property
    def name(self) -> str:
        return f"{self.corpus}: {self.model}"


def _run(warmup: int, samples: int, **others: int) -> dict[str, float]:
    return {"num_warmup": warmup, "num_samples": samples, **others}


_SHORT, _LONG = _run(300, 100, thinning=4), _run(450, 200, thinning=4)
_SLOWER = _run(1500, 1500) | {"learning_rate": 5e-4}  # as the warning of stuck units advises
_LDA_50, _LDA_200 = {"name": "lda", "topics": 50}, {"name": "lda", "topics": 200}
_RSM_50 = {"name": "rsm", "hidden": 50}
ROWS = [
    Row(NEWSGROUPS, "Unigram", 1335, None),
    Row(NEWSGROUPS, "LDA-50, fixed priors", None, spec("lda-gibbs", topics=50, alpha=1, **_LONG)),
    Row(NEWSGROUPS, "LDA-50", 1091, (_LDA_50, _LONG)),
    Row(NEWSGROUPS, "LDA-200", 1058, (_LDA_200, _LONG)),
    Row(NEWSGROUPS, "RSM-50 by CD", 953, spec("rsm-cd5", hidden=50)),
    Row(NEWSGROUPS, "RSM-50", 953, (_RSM_50, {})),
    Row(NIPS, "Unigram", 4385, None),
    Row(NIPS, "LDA-50", 3576, (_LDA_50, _SHORT)),
    Row(NIPS, "LDA-200", 3391, (_LDA_200, _SHORT)),
    Row(NIPS, "RSM-50", 3405, (_RSM_50, _run(1500, 1500)), Effort(runs=64)),
    Row(NIPS, "RSM-50, lower rate", None, (_RSM_50, _SLOWER), Effort(runs=64)),
]

SMALL_RSM, SMALL_RSM_SPEC = f"{NEWSGROUPS}: RSM-16 by CD", spec("rsm-cd5", hidden=16)
NORMALISED = {SMALL_RSM: [10, 35, 100, 300, 1000], f"{NEWSGROUPS}: RSM-50 by CD": [35, 100, 300]}

RETRIEVERS = ["RSM-50", "RSM-50 by CD", "LDA-50", "LDA-50, fixed priors", "LDA-200"]
