from html.parser import HTMLParser

import pandas as pd
from hypothesis import example, given
from hypothesis import strategies as st

import ppl_topics as pt


class Page(HTMLParser):
    def __init__(self, corpus):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(corpus._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


@given(st.text("<>&\"'$/ab", min_size=1))
@example("<script>alert('$x$')</script>")
def test_words_ids_metadata_and_texts_stay_text(text):
    metadata = pd.DataFrame({text: [text]})
    page = Page(pt.Corpus([[2]], [text], metadata, ids=[text], texts=[text]))
    assert page.tags == {"div", "p", "b", "br", "table", "tr", "th", "td"}
    assert page.texts.count(text) == 4
    assert f"Commonest words: {text}" in page.texts


def test_counts_alone_show_their_words():
    page = Page(pt.Corpus([[1, 3, 0], [0, 0, 0]], ["rain", "snow", "fog"]))
    assert "snow, rain" in page.texts
    assert "Tokens in a document: median 2, longest 4; 1 empty" in page.texts
