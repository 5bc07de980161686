"""Multi-density stream clustering (Fahy and Yang)."""

from driftnest.core.cluster.mdsc.engine import Mdsc

ENGINE = Mdsc
