"""Multi-density stream clustering (Fahy and Yang)."""

from driftnest.core.mdsc.engine import Mdsc

__all__ = ["Mdsc"]
