"""MDSC as Fahy and Yang print it. Equation and algorithm numbers are their paper's."""

from driftnest.core.cluster.mdsc_paper.engine import PaperMdsc

ENGINE = PaperMdsc
