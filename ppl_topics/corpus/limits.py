"""Sizes past which input is refused, before memory is spent on it. docs/reading.md lists them."""

from ppl_topics.errors import InputError

DOCUMENTS = 50_000_000
WORDS = 10_000_000
DOCUMENT_TOKENS = 10_000_000  # And so the largest single count; float32 holds it exactly.
DOCUMENT_CHARACTERS = 100_000_000
TOKENS = 2**31 - 1  # The samplers add counts up in 32 bits.
CELLS = 500_000_000  # Of a table or a dense matrix in a file, blank ones included.
NESTING = 64
PAGE_NESTING = 512  # as in browsers: ordinary web pages go deeper than 64
UNPACKED_BYTES = 8 * 2**30
# Text packs about 4 to 1 and tables of zeros a few hundred to 1. Small files are exempt.
PACKING_RATIO = 500
PACKING_RATIO_FROM_BYTES = 256 * 2**20


def check(what: str, size: float, limit: int, fix: str) -> None:
    if size > limit:
        raise InputError(f"{what} is {int(size):,}, over the limit of {limit:,}: {fix}.")


def check_shape(documents: int, words: int) -> None:
    check("The number of documents", documents, DOCUMENTS, "read a part of them")
    check("The number of words", words, WORDS, "drop the rare ones first")


def check_text(text: str) -> None:
    check_characters(len(text))


def check_characters(size: int) -> None:
    check("A text's length in characters", size, DOCUMENT_CHARACTERS, "divide it")


def check_nesting(depth: float, limit: int = NESTING) -> None:
    if depth > limit:
        raise InputError(f"It is nested more than {limit} deep: flatten it.")


def check_cells(cells: int) -> None:
    check("The number of cells", cells, CELLS, "save the counts in a sparse format such as .npz")


def check_unpacked(size: int, packed_size: int) -> None:
    allowed = min(UNPACKED_BYTES, max(PACKING_RATIO_FROM_BYTES, PACKING_RATIO * packed_size))
    if size > allowed:
        raise InputError(
            f"The file's {packed_size:,} bytes unpack to more than the limit of {allowed:,}: "
            "if you trust it, unpack it or save it without compression first."
        )
