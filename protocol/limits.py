"""Every stated limit. Input past one is refused."""

BODY_BYTES = 64 * 2**20
BODY_VALUES = 10_000_000  # numbers, strings, keys, arrays and objects
BODY_CONTAINERS = 3_000_000  # arrays and objects
VALUES_IN_ONE_PLACE = 2**18  # in one context or item, nulls and empty objects included
BODY_STEP_BYTES, BODY_STEP_S = 2**16, 10.0  # the slowest that a body may come
DECISION_BYTES = 8 * 2**20  # as it is stored
CANDIDATES = 100_000
BATCH_ENTRIES = 1_000
CATALOGUE_ROWS = 1_000_000
FEATURES = 4_096
CELLS = 2**27  # items × features, in a request or a catalogue
NESTING = 8
ID_CHARS = 256
K = 1_000
FULL_MATRIX_DIMENSION = 2_048
EXPLAINED_TERMS = 250_000  # in one decision
AMOUNT = 1e15  # a value, a cost, or what a click earned
INTERACTION_ITEMS = 10_000
HISTORY = 1_000
PLACEMENTS = 32
RULES = 64  # names in `filter`, `max_per`, `limits` or `ignore_features`
PATHS = 4
USERS = 10_000_000  # past this, those who were seen longest ago are forgotten
