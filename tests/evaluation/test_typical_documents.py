import numpy as np

import ppl_topics as pt
from tests.known import TOPIC_WORD, VOCABULARY, lda_corpus, lda_fit


def test_a_repeated_text_or_a_form_letter_is_shown_once():
    letter = np.zeros(len(VOCABULARY), int)
    letter[(TOPIC_WORD[0] / TOPIC_WORD.sum(0)).argsort()[-4:]] = 30
    signed = letter + np.eye(len(VOCABULARY), dtype=int)[:20]
    counts = np.vstack([[letter] * 30, signed, lda_corpus(100)[0].counts.toarray()])
    shown = lda_fit().typical_documents(3, pt.Corpus(counts, VOCABULARY)).loc[0]
    assert (shown["document"] < 50).tolist() == [True, False, False]
    assert shown["proportion"].is_monotonic_decreasing
    alone = lda_fit().typical_documents(3, pt.Corpus(counts[:31], VOCABULARY)).loc[0]
    assert len(alone) == 2
