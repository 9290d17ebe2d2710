"""Numbers on which the two versions of a primitive must agree."""

WORD_PADDING = 64  # `flip_units` pads the words to a multiple of this

# With repeated words, the floor on the log of the sum of a document's Dirichlet parameters.
LEAST_LOG_MASS = -55.0

# For `anneal_tokens`.
NO_TOPIC, REPEAT = -1, -2
LEAST_CHANCE = 1e-35  # of a word, over its background: a document always gets a finite likelihood
LEAST_MASS = 1e-20  # of an urn, which is empty for a moment when its last gate shuts

# For `fit_subtrees`.
MOST_NODES = 20
LEAST_GAIN = 1e-3  # of the bound so far, for a node to be added
TOLERANCE = 1e-3  # the updates stop once they move a smaller share of the tokens
UNUSED = -1

# Floors that keep a count divided by its word's total weight within float32.
LEAST_WORD_WEIGHT, LEAST_LOG_PATH = 1e-15, -30.0
EMPTY_TOTAL = 1e-36  # a word's weight before any node is chosen
