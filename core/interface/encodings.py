"""How the user's fields become a model's features.

An input is a field as the user sends it. Most are one PLAIN feature. Each other kind has:

    counter    RATE, per second
    angle      COSINE and SINE
    category   OTHER and a VALUE for each of its values, which are 1 where the point has that value, else 0

The first of these is the input's own feature, and the rest are derived.
"""

import math
from typing import NamedTuple

PLAIN, RATE, COSINE, OTHER, SINE, VALUE = range(6)  # a feature's role; from SINE on, it is derived
SECONDS_IN = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "point": 1}


class Encoding(NamedTuple):
    role: int
    source: int  # its input's own feature
    word: str = ""  # a VALUE's text once it has one; "(other)" once OTHER is in use; a RATE's unit of time
    code: float = math.nan  # of a VALUE
