"""The Replicated Softmax's table (Salakhutdinov and Hinton 2009), ours beside the published one."""

from typing import Any, NamedTuple

from ppl_topics.inference.effort import Effort
from reports.harness.fits import Spec, fit_task, spec
from reports.harness.page import Page
from reports.harness.study import Study, main
from reports.harness.work import Task
from reports.replicated_softmax import corpora, measures

NEWSGROUPS, NIPS = "20 Newsgroups", "NIPS"
DOCUMENTS, QUERIES = 500, 1500


class Row(NamedTuple):
    corpus: str
    model: str
    published: int | None
    spec: Spec | None
    effort: Effort = Effort(at_mean=True)

    @property
    def name(self) -> str:
        return f"{self.corpus}: {self.model}"


def run(warmup: int, samples: int, **others: int) -> dict[str, int]:
    return {"num_warmup": warmup, "num_samples": samples, **others}


SHORT, LONG = run(300, 100, thinning=4), run(450, 200, thinning=4)
LDA_50, LDA_200 = {"name": "lda", "topics": 50}, {"name": "lda", "topics": 200}
RSM_50 = {"name": "rsm", "hidden": 50}
FEW_RUNS = Effort(runs=4, at_mean=True)
ROWS = [
    Row(NEWSGROUPS, "Unigram", 1335, None),
    Row(NEWSGROUPS, "LDA-50", 1091, (LDA_50, LONG)),
    Row(NEWSGROUPS, "LDA-200", 1058, (LDA_200, LONG)),
    Row(NEWSGROUPS, "RSM-50", 953, (RSM_50, {})),
    Row(NEWSGROUPS, "RSM-50 by CD", 953, spec("rsm-cd5", hidden=50)),
    Row(NEWSGROUPS, "LDA-50, fixed priors", None, spec("lda-gibbs", topics=50, alpha=1, **LONG)),
    Row(NEWSGROUPS, "DPFA 50-25", None, ({"name": "dpfa", "layers": [50, 25]}, LONG)),
    Row(NIPS, "Unigram", 4385, None),
    Row(NIPS, "LDA-50", 3576, (LDA_50, SHORT), FEW_RUNS),
    Row(NIPS, "LDA-200", 3391, (LDA_200, SHORT), FEW_RUNS),
    Row(NIPS, "RSM-50", 3405, (RSM_50, run(1500, 1500)), Effort(runs=64)),
]


def tasks(study: Study) -> dict[str, Task]:
    splits = {NEWSGROUPS: corpora.newsgroups(study), NIPS: corpora.nips(study)}
    listed = {}
    for row in ROWS:
        split = splits[row.corpus]
        test = corpora.whole_documents(split, DOCUMENTS)
        if row.spec is None:
            listed[row.name] = measures.unigram_task(split.train, test)
        else:
            fitting = fit_task(study, split, row.spec)
            listed[row.name] = measures.likelihood_task(study, fitting, test, row.effort)
    return listed


def publish(study: Study, page: Page, results: dict[str, Any]) -> None:
    pass


if __name__ == "__main__":
    main(__file__, tasks, publish)
