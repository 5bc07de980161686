"""Stream clustering on arrays: `from driftnest.core import MDSC, UIClust`."""

import importlib
from typing import TYPE_CHECKING, Any

from driftnest.core.errors import DriftnestError

if TYPE_CHECKING:
    from driftnest.core.library import MDSC, PaperMDSC, UIClust

__all__ = ["MDSC", "DriftnestError", "PaperMDSC", "UIClust"]


def __getattr__(name: str) -> Any:
    # numba takes a while to import, and `driftnest --help` does not need it.
    if name not in __all__:
        raise AttributeError(name)
    return getattr(importlib.import_module("driftnest.core.library"), name)
