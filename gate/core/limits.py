"""Every limit on the size of the input, and the sizes of the samples. docs/4-reference/inputs.md explains them."""

POLICY_BYTES = 1_000_000
POLICY_DEPTH = 20
POLICY_VALUES = 100_000  # counted after aliases are expanded
COLUMNS = 20_000
NESTING = 20  # structs within structs
CLASSES = 5_000
SEGMENTS = 20_000
CANDIDATES = 100
TEXT_CHARACTERS = 100_000  # of a reference: an edit distance takes the product of two lengths
IMAGE_PIXELS = 100_000_000
MAGNITUDE = 1e60  # the variance of a squared loss is a fourth power, which must stay finite

EXACT_OBJECTS = 5_000_000  # order statistics use every object up to here
SAMPLED_OBJECTS = 2_000_000  # ... and a sample of this size beyond
EXACT_PROBABILITIES = 50_000_000  # ... or fewer, where a curve needs the probability of each of many classes
SEARCH_OBJECTS = 100_000  # the uniform sample that keeps its features
SEARCH_CELLS = 15_000_000  # ... which shrinks for wide tables
SEARCH_BYTES = 250_000_000  # ... and for long text
SEGMENT_FILES = 200
