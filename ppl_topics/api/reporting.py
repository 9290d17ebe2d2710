"""The method of a `Fit` that writes its report."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from ppl_topics.api.checking import Checking
from ppl_topics.api.describing import Describing
from ppl_topics.errors import InputError, whole_number
from ppl_topics.evaluation.effects.groups import Groups
from ppl_topics.files import PathLike, check_writable
from ppl_topics.results.record import training_corpus

_WORDS = 20
_GROUP_EFFORT: dict[str, Any] = {"sample": 2000, "draws": 60}  # each column sweeps its own sample


class Reporting(Describing, Checking):
    def report(
        self,
        path: PathLike,
        *,
        groups: str | Iterable[str] | None = None,
        examples: int = 3,
        title: str = "Topic model report",
        overwrite: bool = False,
    ) -> Path:
        """Write one HTML file that works offline: the verdict, the topics, and every check.

        Args:
            groups: Metadata columns by which to compare the topics. By default, the first three
                that suit.
            examples: Typical documents to quote for each topic. With 0, the page holds no
                document's text or id.
        """
        # Matplotlib is slow to import, and most sessions write no report.
        from ppl_topics.reporting.pages.findings import PROBABILITY, Findings
        from ppl_topics.reporting.pages.fit_page import write_report

        check_writable(path, overwrite=overwrite)
        examples = whole_number("examples", examples, minimum=0)
        found = Findings(
            groups=self._report_groups(groups, PROBABILITY),  # first, since a name may be wrong
            diagnosis=self.diagnose(),
            topics=self.topics(probability=PROBABILITY),
            words=self.top_words(_WORDS, probability=PROBABILITY),
            documents=_or_reason(lambda: self.typical_documents(examples)) if examples else "",
            graph=self.topic_graph(probability=PROBABILITY),
            upper_units=self.upper_units(probability=PROBABILITY),
            tree=_or_reason(self.topic_tree),
            check=_or_reason(self.check),
        )
        return write_report(self, found, path, title=title, overwrite=overwrite)

    def _report_groups(
        self, columns: str | Iterable[str] | None, probability: float
    ) -> list[Groups] | str:
        from ppl_topics.reporting.pages.findings import grouping_columns

        def compare(names: Iterable[str]) -> list[Groups]:
            return [self.groups(x, probability=probability, **_GROUP_EFFORT) for x in names]

        if columns is None:
            return _or_reason(lambda: compare(grouping_columns(training_corpus(self).metadata)))
        return compare([columns] if isinstance(columns, str) else columns)


def _or_reason[Result](analysis: Callable[[], Result]) -> Result | str:
    """A report goes on without an analysis that this fit cannot have, and says why."""
    try:
        return analysis()
    except InputError as error:
        return str(error)
