"""A new file format: a function from an unpacked and decoded `Source` to `Documents` or a table.

Counting, pruning and metadata then work as for any format. Raise `pt.InputError` for a bad file,
and the file's name is added. To have the format recognised without `format=`, give its `Format`
the `suffixes` of its files. This uses internal names, so add a reader to the package itself.
"""

import re
from pathlib import Path

import ppl_topics as pt
from ppl_topics.corpus.documents import Documents
from ppl_topics.corpus.formats.registry import FORMATS, Format


def read_paragraphs(source):
    with source.text() as stream:
        parts = re.split(r"\n\s*\n", stream.read())
    return Documents(texts=[part for part in parts if part.strip()])


FORMATS["paragraphs"] = Format(read_paragraphs, options=set())  # the options that it heeds

Path("speech.txt").write_text("Cut taxes,\nbalance budgets.\n\nEnd the war.\n")
assert len(pt.read_corpus("speech.txt", format="paragraphs")) == 2
