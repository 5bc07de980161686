"""Lines a point's values up with the model's features, which it may name in any order."""

from typing import TYPE_CHECKING

import numpy as np

from driftnest.core.compiled import F64, I64, array, kernel
from driftnest.core.interface.batch import MAX_FEATURES, TOO_MANY_FEATURES, WRONG_LENGTH, codes_of
from driftnest.core.interface.encodings import SINE
from driftnest.core.interface.stage import Stage
from driftnest.core.interface.stored import StoredFields
from driftnest.core.settings import ModelSettings

if TYPE_CHECKING:
    from driftnest.core.interface.feature_names import FeatureNames

UNKNOWN_FEATURE = -1


class FeatureIndex(Stage):
    array_length: int = 0  # fixed by the first point that came as an array
    inputs: int = 0
    codes: I64 = array("feature")  # of the names; 0 for a derived feature
    sorted_codes: I64 = array("feature")
    code_order: I64 = array("feature")  # the feature of each of `sorted_codes`

    def configure(self, settings: ModelSettings, names: "FeatureNames") -> None:
        codes, derived = self.codes, [feature for feature in names.encodings if names.role(feature) >= SINE]
        codes[:] = codes_of(tuple(names))
        codes[derived], self.inputs = 0, len(names) - len(derived)
        self.code_order[:] = order = np.argsort(codes)
        self.sorted_codes[:] = codes[order]

    @kernel
    def gather(self, values: F64, codes: I64, positional: bool, strict: bool) -> int:
        """Write `point.readings`. Gives 0, a refusal, or UNKNOWN_FEATURE if `strict` and a name is new."""
        known, target = self.codes, self.point.readings
        if positional and self.array_length not in (0, len(values)):
            return WRONG_LENGTH
        differences = 1
        if len(codes) == self.inputs:
            differences = 0
            for feature in range(len(codes)):
                differences |= codes[feature] ^ known[feature]
                target[feature] = values[feature]
        if differences != 0:
            target[:] = np.nan
            unknown = 0
            for entry in range(len(codes)):
                feature = self.feature_of(codes[entry])
                if feature < 0:
                    unknown += 1
                else:
                    target[feature] = values[entry]
            if unknown > 0 and strict:
                return UNKNOWN_FEATURE if self.inputs + unknown <= MAX_FEATURES else TOO_MANY_FEATURES
        if positional and strict:
            self.array_length = len(values)
        return 0

    @kernel
    def feature_of(self, code: int) -> int:
        codes, low, high = self.sorted_codes, 0, len(self.codes)
        while low < high:
            middle = (low + high) // 2
            if codes[middle] < code:
                low = middle + 1
            else:
                high = middle
        return self.code_order[low] if low < len(codes) and codes[low] == code else -1

    def migrate(self, stored: StoredFields) -> None:
        stored.fill(self, "")
        self.inputs = len(self.codes)
