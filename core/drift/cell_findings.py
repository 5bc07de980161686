"""Adds up the cells' clear changes by feature.

A small cluster that moves far barely shifts a feature's mean, and chance in the other clusters'
shares shifts every mean a little. Leaving out what is not clear lets the right feature stand out.
"""

from dataclasses import replace

import numpy as np

from driftnest.core.compiled import F64
from driftnest.core.drift.census import GAUSSIAN_LENGTH, MEANS, POINTS, RADIUS
from driftnest.core.drift.precedents import SHIFT, WIDENING
from driftnest.core.drift.readings import Findings, Lead, Readings
from driftnest.core.drift.relations import MEAN
from driftnest.core.drift.survey import Survey
from driftnest.core.preprocess.scaling import Scaler

VACATED = 0.4  # of its share, left to a cell whose points have gone elsewhere


class CellChanges:
    """Arrays are by cell and feature, in the cells' space. `unit` and `zero` lead to the user's."""

    def __init__(self, survey: Survey, blocks: Readings, scaler: Scaler) -> None:
        width, cells = survey.width, survey.cells
        gain = cells.gain[:width] * scaler.gain[:width]
        self.unit = np.divide(1, gain, np.zeros(width), where=gain > 0)
        self.zero = scaler.origin[:width] - cells.offset[:width] * self.unit
        self.owners = survey.owners[: cells.count]
        self.shares, self.radii = blocks.part((slice(1, None), POINTS)), blocks.part((slice(1, None), RADIUS))
        self.means, self.moves = _within_cells(blocks, slice(MEANS, MEANS + width), self.radii)
        self.lengths, widenings = _within_cells(blocks, slice(MEANS + width, None), self.radii)
        self.widenings = widenings * (self.moves == 0)  # Points that moved are far from the site too.
        strays = blocks.part((0, POINTS))
        self.strays = float(strays.after) if strays.clear and strays.change > 0 else 0.0
        self.beyond = survey.beyond[:width] * (self.strays > 0)
        # Points that left one cell for another differ from their new neighbours, but that is not the change.
        self.stayed = not (self.shares.clear & (self.shares.after < VACATED * self.shares.before)).any()

    def refine(self, findings: Findings, features: Readings, steady: bool) -> Findings:
        """Improve on what whole `features` gave. Beside `steady` cells, their ranks only break ties."""
        shifted, rescaled = features.clear[:, MEAN], findings.change[WIDENING]
        shares, unit = self.shares.after, self.unit
        reshared = self._share_changes() @ self.means.before * unit
        shift = reshared + (shares @ self.moves + self.beyond) * unit
        shift = np.where(shifted, findings.after - findings.before, shift)
        within = self.stayed * (shares @ abs(self.moves) + abs(self.beyond)) * unit
        widening = self.stayed * 2 * abs(shares @ self.widenings) * unit
        arrivals = self._arrivals() * unit * ~shifted
        if self.strays and (within / findings.spreads > (within / findings.spreads).max() / 2).sum() > 1:
            # Strays that differ from their nearest cell in several ways have nothing to do with it.
            shift, arrivals, within, widening = shift + arrivals, 0 * arrivals, 0 * within, 0 * widening
        ranks = (abs(shift) + within + widening) / findings.spreads + findings.ranks * (1e-4 if steady else 1)
        ranks += abs(rescaled) * (abs(rescaled) > 1) * (self.strays > 0.1)
        first, change = int(ranks.argmax()), np.zeros_like(findings.change)
        lead = Lead(first, findings.before[first], findings.after[first])
        if widening[first] > max(abs(shift[first]), within[first] / 2):
            lead = self._lead(first, self.lengths, self.widenings, unit[first] / GAUSSIAN_LENGTH, 0)
            lead = lead._replace(of_spread=True)
            ratios = np.log((self.lengths.after + 1e-3) / (self.lengths.before + 1e-3))
            change[WIDENING] = (ratios * (self.widenings != 0)).sum(axis=0)
        else:
            if within[first] > abs(reshared[first]) and not self.strays:
                lead = self._lead(first, self.means, self.moves, unit[first], self.zero[first])
            change[SHIFT], change[WIDENING] = shift + arrivals, rescaled
        moved = frozenset(self.owners[self.moves.any(axis=1) & self.stayed & (not self.strays)].tolist())
        causes = findings.causes + self._causes(lead)
        return replace(
            findings, ranks=ranks, change=change, causes=causes, lead=lead, moved=moved, strays=self.strays
        )

    def _causes(self, lead: Lead) -> tuple[str, ...]:
        moved = self.moves.any() and self.stayed and not lead.of_spread
        found = {
            "cluster_share": self.shares.clear.any(),
            "cluster_move": moved
            and (not self.strays or self.strays < self.shares.after @ self.moves.any(axis=1) / 2),
            "cluster_spread": lead.of_spread or (self.radii.clear.any() and not self.moves.any()),
            "outliers": self.strays > 0,
        }
        return tuple(cause for cause, seen in found.items() if seen)

    def _share_changes(self) -> F64:
        """Cells that are not involved divide what is left to them as they did before."""
        before, after, scores = self.shares
        involved = ((scores > 0.5) | self.moves.any(axis=1)) & self.shares.clear.any()
        left = (1 - after[involved].sum()) / max(before[~involved].sum(), 1e-9)
        change = np.where(involved, after, before * left) - before
        return change - change.sum() * before

    def _arrivals(self) -> F64:
        """The shift from new points in a cell that held too many already for its share to show them."""
        if self.shares.clear.any():
            return np.zeros_like(self.unit)
        host = (self.means.scores + self.lengths.scores).max(axis=1).argmax()
        middle = self.shares.before @ self.means.before
        arrived = self.strays * (self.strays < self.shares.after[host] / 2)
        return arrived * (self.means.before[host] - middle)

    def _lead(self, feature: int, readings: Readings, changes: F64, unit: float, zero: float) -> Lead:
        """The change in one cluster if it is confined to that, or else in all."""
        changed, known = set(self.owners[changes[:, feature] != 0].tolist()), set(self.owners.tolist())
        cluster = max(changed) if len(changed) == 1 < len(known) else -1
        weights = (self.shares.before + 1e-9) * (self.owners == cluster if cluster >= 0 else 1)
        before, after = (
            weights @ values[:, feature] / weights.sum() * unit + zero for values in readings[:2]
        )
        return Lead(feature, before, after, cluster=cluster if cluster >= 0 else None)


def _within_cells(blocks: Readings, columns: slice, radii: Readings) -> tuple[Readings, F64]:
    """A signal for each cell and feature, and its change where that is not likely to be chance.

    That is where it is clear in the cell, or in all cells together, or is one of many in a cell.
    """
    cells, common = blocks.part((slice(1, None), columns)), blocks.part((0, columns))
    notable = cells.scores > 0
    widespread = radii.clear & (notable.sum(axis=1) > notable.shape[1] / 3)
    told = cells.clear | (common.clear & ~cells.clear.any(axis=0)) | widespread[:, None]
    return cells, cells.change * told
