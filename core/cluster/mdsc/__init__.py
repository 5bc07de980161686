"""The default engine, derived from Fahy and Yang's multi-density stream clustering. See docs/mdsc.md."""

from driftnest.core.cluster.mdsc.engine import Mdsc

ENGINE = Mdsc
