"""Turns findings into events that a person can act on."""

from collections.abc import Sequence

from driftnest.core.drift.episodes import Episodes
from driftnest.core.drift.findings import GROUP_MEAN, GROUP_SHARE, GROUP_SPREAD, Claim, Findings
from driftnest.core.drift.groups import Groups
from driftnest.core.drift.kinds import CALENDAR, CYCLE, LEVEL, RELATION, STEP
from driftnest.core.drift.precedents import Precedents
from driftnest.core.drift.shares import Shares
from driftnest.core.interface.batch import as_moment
from driftnest.core.interface.events import (
    ClusterChange,
    DriftEvent,
    DriftEventType,
    Moment,
    Severity,
)
from driftnest.core.interface.feature_names import FeatureNames
from driftnest.core.interface.stage import SUSPECTED, SUSTAINED, TEMPORARY
from driftnest.core.interface.wording import change, number, when

_VERDICTS: dict[int, tuple[DriftEventType, str]] = {
    SUSPECTED: ("drift.suspected", "Possible drift: {lead} since {since}{rest}."),
    TEMPORARY: (
        "drift.temporary",
        "Back to normal after a passing change from {since}, in which {lead}{rest}.",
    ),
    SUSTAINED: ("drift.sustained", "{lead} since {since}{rest}."),
}
_NOT_BACK = "The change from {since}, in which {lead}, has not lasted{rest}."
_FITFUL = "Upsets have kept coming since {since}, as when {lead}{rest}."
_SUBJECTS = {
    STEP: "{name}'s typical step between readings",
    GROUP_MEAN: "{name} in {group}",
    GROUP_SPREAD: "{name}'s spread in {group}",
}
MEDIUM, HIGH = 2.0, 5.0  # sizes, in standard deviations
SAME_SHARE = 0.25  # how far a cluster's share may be from a group's, relatively, for it to lend its id
NO_CYCLE = 0.25  # of its usual strength


class Explainer:
    def __init__(
        self, episodes: Episodes, groups: Groups, shares: Shares, precedents: Precedents, names: FeatureNames
    ) -> None:
        self._episodes, self._groups, self._shares = episodes, groups, shares
        self._precedents, self._names = precedents, names

    def event(self, episode: int, verdict: int, at: Moment) -> DriftEvent:
        """A sustained drift is also recorded as a precedent."""
        findings = Findings(
            self._episodes, episode, verdict == TEMPORARY, self._groups, self._names.encodings
        )
        episode_id, since = int(self._episodes.ids[episode]), self._episodes.since[episode].tolist()
        lead, *clauses = (self._clause(claim, findings) for claim in findings.claims)
        clusters = self._clusters(findings.claims) if episode == 0 else ()
        if findings.claims[-1].about != GROUP_SHARE:
            clauses += [
                _share_clause(f"cluster {each.cluster}", *each[2:])
                for each in clusters[:1]
                if each.change != "moved"
            ]
        (event_type, sentence), undone = _VERDICTS[verdict], None
        if verdict == SUSTAINED:
            sentence = _FITFUL if findings.fitful else sentence
            undone = self._precedents.settle(
                (episode_id, since[0], since[1]), findings.change(), findings.spreads
            )
        if undone:
            clauses.append(f"this undoes the drift of {when(as_moment(*undone[1:]))}")
        if (left := findings.lingering) is not None:
            clauses.append(self._still_off(left, findings))
            sentence = _NOT_BACK
        size = max(claim.size for claim in findings.claims)
        return DriftEvent(
            type=event_type,
            at=at,
            summary=sentence.format(
                lead=lead, since=when(as_moment(*since)), rest="".join(f"; {each}" for each in clauses)
            ),
            episode=episode_id,
            since=as_moment(*since),
            causes=self._causes(findings, clusters),
            severity=severity_of(size),
            clusters=clusters,
            features=self._names.changes(findings.features, findings.before, findings.after),
            reverts=undone[0] if undone else None,
        )

    def _clause(self, claim: Claim, findings: Findings) -> str:
        about, feature, before, after, _, group, partial = claim
        name = self._names.subject(feature)
        if about == LEVEL:
            return self._names.level_change(feature, findings.before, findings.after)
        if about == CYCLE:
            return f"{name}'s cycle {_cycle_change(after)}"
        if partial:
            gap, side = abs(after - before), "more" if after > before else "less"
            return f"{name} averaged {number(gap, gap)} {side} than its cycle predicts"
        if about in (RELATION, CALENDAR):
            mean, predicted = (number(each, abs(after - before)) for each in (after, before))
            source = "the other features predict" if about == RELATION else "its cycle predicts"
            return f"{name} averaged {mean} where {source} {predicted}"
        place = self._group_name(group) if about >= GROUP_MEAN else ""
        if about == GROUP_SHARE:
            return _share_clause(
                place if self._owner(group) is not None else self._group_by(claim), before, after
            )
        subject = _SUBJECTS[about].format(name=name, group=place)
        more = " or more" if about == STEP and after > before else ""  # Lone spikes were cut off.
        return f"{subject} {'rose' if after > before else 'fell'} {change(before, after)}{more}"

    def _still_off(self, feature: int, findings: Findings) -> str:
        if feature in self._names.encodings:
            return f"over all, {self._names.level_change(feature, findings.before, findings.latest)}"
        now, before = findings.latest[feature], findings.before[feature]
        gap = abs(now - before)
        return f"{self._names[feature]} is now {number(now, gap)}, against {number(before, gap)} before"

    def _owner(self, group: int) -> int | None:
        """The cluster that is much the same points as a group."""
        cluster, share = int(self._groups.owners[group, 0]), self._groups.shares[group]
        usual = self._shares.usual[self._shares.ids == cluster]
        return cluster if cluster >= 0 and (abs(usual - share) < SAME_SHARE * share + 0.02).any() else None

    def _group_name(self, group: int) -> str:
        cluster = self._owner(group)
        return (
            f"a group of {self._groups.shares[group]:.0%} of points"
            if cluster is None
            else f"cluster {cluster}"
        )

    def _group_by(self, claim: Claim) -> str:
        groups, feature = self._groups, claim.feature
        centre = groups.origins[feature] + groups.means[claim.group, feature] / groups.gains[feature]
        return (
            f"the group with {self._names.subject(feature)} near {number(centre, 10 / groups.gains[feature])}"
        )

    def _clusters(self, claims: Sequence[Claim]) -> tuple[ClusterChange, ...]:
        """Those whose share changed, the largest change first, and then one that moved."""
        changes, (about, _, before, after, _, group, _) = self._shares.changes(), claims[-1]
        cluster = self._owner(group) if about in (GROUP_MEAN, GROUP_SHARE) else None
        if cluster is not None and about == GROUP_MEAN:
            changes.append(ClusterChange(cluster, "moved", *self._shares.of(cluster)))
        elif cluster is not None and not changes:
            shares = round(float(before), 4), round(float(after), 4)
            changes.append(ClusterChange(cluster, "gained" if after > before else "lost", *shares))
        return tuple(changes)

    def _causes(self, findings: Findings, clusters: Sequence[ClusterChange]) -> tuple[str, ...]:
        rule = [self._shares.broken_rule()] if self._shares.by_thresholds else []
        shares = ["cluster_share" for each in clusters if each.change != "moved"]
        return tuple(dict.fromkeys([*rule, *findings.causes, *shares]))


def severity_of(size: float) -> Severity:
    return "high" if size >= HIGH else "medium" if size >= MEDIUM else "low"


def _share_clause(subject: str, before: float, after: float) -> str:
    return f"{subject} {'grew' if after > before else 'shrank'} from {before:.0%} to {after:.0%} of points"


def _cycle_change(strength: float) -> str:
    if abs(strength) < NO_CYCLE:
        return "all but vanished"
    return "reversed" if strength < 0 else f"had {strength:.2g} times its usual swing"
