"""The lengths that a model's traffic has settled on for its arrays."""

from collections.abc import Sequence

import msgspec

from .features import Field

SETTLED = 100
"""An array's length is fixed once so many decisions have been learned with it."""
_MOST = 1_024


class Lengths(msgspec.Struct, forbid_unknown_fields=True):
    """Of one side, context or item."""

    fixed: dict[str, int] = {}
    counts: dict[str, int] = {}  # by "length name", for the names that are not fixed

    def count(self, fields: Sequence[Field]) -> bool:
        """Count one decision. True if all of its arrays are settled."""
        is_settled = True
        for name, length in fields:
            if length and name not in self.fixed and len(self.fixed) < _MOST:
                is_settled, key = False, f"{length} {name}"
                self.counts[key] = self.counts.get(key, 0) + 1
                if self.counts[key] >= SETTLED:
                    self.fixed[name] = length
        if len(self.counts) > _MOST:
            self.counts = {key: count // 2 for key, count in self.counts.items() if count > 1}
        return is_settled
