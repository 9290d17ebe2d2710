"""Find the runs of two or three words that occur together far more often than by chance.

A pair is scored by its normalised pointwise mutual information, log(p(a b) / p(a) p(b)) divided by
-log p(a b). That is 0 for independent words, and 1 for words that occur only together.
"""

import itertools
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pandas as pd

from ppl_topics.corpus.text import words as rules
from ppl_topics.corpus.text.terms import Document, Terms

FEWEST_USES = 5
_WORDS_FOR_EACH_USE = 100_000  # In a large corpus a phrase needs more uses, in proportion.
_LOWEST_SCORE = 0.5
SAMPLE_CHARACTERS = 30_000_000
_GOLDEN = (5**0.5 - 1) / 2  # Its multiples are spread evenly, and have no period.


def find_phrases(documents: Callable[[], Iterable[Document]], terms: Terms) -> list[str]:
    """The phrases, in the order in which they take precedence, each in its commonest spelling."""
    numbers: dict[str, int] = defaultdict(itertools.count().__next__)
    sequence = array("i")
    for document in _sample(documents):
        sequence.extend(map(numbers.__getitem__, [*terms.pieces(document), ""]))
    spelt, spellings = np.asarray(sequence), list(numbers)
    total = np.array(list(map(terms.is_word, spellings)))[spelt].sum()
    # pandas cuts a string short at NUL, which keys have.
    codes: dict[str, int] = defaultdict(itertools.count().__next__)
    keys = [codes[terms.key(piece)] if _may_join(piece, terms) else -1 for piece in spellings]
    fewest = max(FEWEST_USES, total // _WORDS_FOR_EACH_USE)

    # A run counts only the uses that a longer or a commoner one has not taken.
    phrases, is_taken = [], np.zeros(len(spelt), bool)
    for places in _candidates(np.array(keys, np.int32)[spelt], total, fewest):
        free = places[~is_taken[places].any(axis=1)]
        if len(free) >= fewest:
            is_taken[free] = True
            ((commonest, _),) = Counter(map(tuple, spelt[free].tolist())).most_common(1)
            phrases.append(" ".join(spellings[number] for number in commonest))
    return phrases


def _sample(documents: Callable[[], Iterable[Document]]) -> Iterator[Document]:
    size = sum(len(x) if isinstance(x, str) else sum(map(len, x)) + len(x) for x in documents())
    return (x for n, x in enumerate(documents()) if n * _GOLDEN % 1 * size < SAMPLE_CHARACTERS)


def _may_join(piece: str, terms: Terms) -> bool:
    if terms.has_default_rules and rules.is_unspaced(piece):
        return False  # Overlapping pairs of characters always go together.
    is_content = terms.is_word(piece) and terms.settings.cleaned(piece) not in terms.stop_words
    return is_content and " " not in piece and any(map(str.isalpha, piece))


def _candidates(keys: np.ndarray, total: int, fewest: int) -> Iterator[np.ndarray]:
    """The positions of each run, uses x words: triples and then pairs, the commonest first."""
    starts = np.flatnonzero((keys[:-1] >= 0) & (keys[1:] >= 0) & (keys[:-1] != keys[1:]))
    first, second = keys[starts], keys[starts + 1]
    pairs, uses = _grouped(first, second)
    alone = np.bincount(keys[keys >= 0]) / total
    together = uses / total
    score = np.log(together / alone[first] / alone[second]) / -np.log(together)
    is_strong = (uses >= fewest) & (score >= _LOWEST_SCORE)
    starts, pairs, uses = starts[is_strong], pairs[is_strong], uses[is_strong]

    # Two pairs that overlap are one phrase if that is how each of them is mostly used.
    left = np.flatnonzero(np.diff(starts) == 1)
    triples, joint_uses = _grouped(pairs[left], pairs[left + 1])
    is_usual = 2 * joint_uses > np.maximum(uses[left], uses[left + 1])
    for size, at, runs in ((3, starts[left][is_usual], triples[is_usual]), (2, starts, pairs)):
        for chosen in sorted(pd.Series(at).groupby(runs).indices.values(), key=len, reverse=True):
            yield at[chosen, None] + np.arange(size)


def _grouped(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A number for each pair, the same for equal pairs, and how often that pair occurs."""
    joined = first.astype(np.int64) << 32 | second
    _, numbers, counts = np.unique(joined, return_inverse=True, return_counts=True)
    return numbers, counts[numbers]
