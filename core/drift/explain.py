"""Turns the judge's findings into events that a person can act on."""

from collections.abc import Sequence

from driftnest.core.cluster.registry import NO_CLUSTER
from driftnest.core.drift.findings import find
from driftnest.core.drift.judge import Judge
from driftnest.core.drift.readings import Findings, Lead
from driftnest.core.drift.shares import Shares, differ
from driftnest.core.interface.batch import as_moment
from driftnest.core.interface.events import ClusterChange, DriftEvent, DriftEventType, FeatureChange, Moment
from driftnest.core.interface.stage import SUSPECTED, SUSTAINED, TEMPORARY
from driftnest.core.interface.wording import change, when
from driftnest.core.preprocess.scaling import Scaler

_VERDICTS: dict[int, tuple[DriftEventType, str]] = {
    SUSPECTED: ("drift.suspected", "Possible drift: {lead} since {since}{rest}."),
    TEMPORARY: (
        "drift.temporary",
        "Back to normal after a passing change from {since}, in which {lead}{rest}.",
    ),
    SUSTAINED: ("drift.sustained", "{lead} since {since}{rest}."),
}


def drift_event(judge: Judge, scaler: Scaler, names: Sequence[str], at: Moment) -> DriftEvent:
    findings, since = find(judge, scaler), as_moment(judge.since_offset, judge.since_time)
    clusters = _cluster_changes(judge.shares, findings)
    clauses, undone = _further_clauses(findings, clusters), None
    if judge.news == SUSTAINED:
        origin = (judge.episode, judge.since_offset, judge.since_time)
        undone = judge.precedents.settle(origin, findings.change, findings.spreads)
    if undone:
        clauses.append(f"this undoes the drift of {when(as_moment(*undone[1:]))}")
    event_type, sentence = _VERDICTS[judge.news]
    rest = "".join(f"; {clause}" for clause in clauses)
    return DriftEvent(
        type=event_type,
        at=at,
        summary=sentence.format(lead=_lead_clause(findings.lead, names), since=when(since), rest=rest),
        episode=judge.episode,
        since=since,
        causes=_causes(judge.shares, findings),
        clusters=clusters,
        features=tuple(
            FeatureChange(names[each], float(findings.before[each]), float(findings.after[each]))
            for each in findings.most_changed()
        ),
        reverts=undone[0] if undone else None,
    )


def _causes(shares: Shares, findings: Findings) -> tuple[str, ...]:
    if not shares.by_thresholds:
        return findings.causes or ("feature_level",)
    rule = "outliers" if shares.during[NO_CLUSTER] > shares.outlier_threshold else "cluster_share"
    return tuple(dict.fromkeys([rule, *findings.causes]))


def _cluster_changes(shares: Shares, findings: Findings) -> tuple[ClusterChange, ...]:
    """Clusters whose share changed, the largest change first, and then those that moved."""
    if shares.periods == 0 or shares.points == 0:
        return ()
    rows = zip(shares.ids.tolist(), shares.usual.tolist(), shares.during.tolist(), strict=True)
    known = [(cluster, round(before, 4), round(after, 4)) for cluster, before, after in rows if cluster >= 0]
    known.sort(key=lambda row: -abs(row[2] - row[1]))
    changes = [
        ClusterChange(cluster, "gained" if after > before else "lost", before, after)
        for cluster, before, after in known
        if differ(before, after, shares.points, shares.periods)
    ]
    changes += [ClusterChange(row[0], "moved", *row[1:]) for row in known if row[0] in findings.moved]
    return tuple(changes)


def _lead_clause(lead: Lead, names: Sequence[str]) -> str:
    subject = names[lead.feature] + ("'s spread" if lead.of_spread else "")
    place = "" if lead.cluster is None else f" in cluster {lead.cluster}"
    return (
        f"{subject}{place} {'rose' if lead.after > lead.before else 'fell'} {change(lead.before, lead.after)}"
    )


def _further_clauses(findings: Findings, clusters: Sequence[ClusterChange]) -> list[str]:
    gain, strays = findings.lead.gain, findings.strays
    clauses = (
        [] if gain is None else [f"allowing for the other features, it reads {gain:.2g} times its usual"]
    )
    clauses += [
        f"cluster {each.cluster} {'grew' if each.change == 'gained' else 'shrank'} "
        f"from {each.share_before:.0%} to {each.share_after:.0%} of points"
        for each in clusters[:1]
        if each.change != "moved"
    ]
    return clauses + ([f"{strays:.0%} of points are unlike any before"] if strays >= 0.01 else [])
