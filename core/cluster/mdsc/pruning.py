"""The three ends of a micro-cluster: it falls silent, proves to be background, or has a twin."""

from driftnest.core.cluster.mdsc.buffer import STANDOUT, is_haze
from driftnest.core.cluster.mdsc.colony import Colony
from driftnest.core.cluster.mdsc.grouping import ONE_BLOB
from driftnest.core.cluster.mdsc.micro import BUFFER, MicroClusters
from driftnest.core.compiled import kernel

FAINT = 0.002  # a micro-cluster with less of the weight than this fuses with any close fellow
TWINS = 0.26  # others fuse if one bell would be hardly wider
GAUSSIAN_HALVES = 0.55  # or as much wider as a Gaussian is than its halves


@kernel
def prune(colony: Colony, life: float) -> None:
    """`life` is how many points a micro-cluster outlasts its last use by."""
    micros = colony.micros
    for micro in range(1, micros.used):
        if micros.weights[micro] == 0:
            continue
        silence = micros.now - micros.heard[micro]
        if silence > max(life, micros.patience[micro]):
            colony.remove(micro)
        elif micros.proven[micro] and silence < micros.patience[micro] and is_background(micros, micro):
            colony.recent.hand_over(micro, BUFFER)
            colony.remove(micro)
            colony.buffered = 0
        else:
            fuse_with_twin(colony, micro)


@kernel
def is_background(micros: MicroClusters, micro: int) -> bool:
    if micros.weights[BUFFER] > 0 and micros.denser_by(micro, BUFFER) < STANDOUT:
        return True
    volume, weight = float(micros.volumes[micro]), float(micros.weights[micro])
    return is_haze(micros, micros.centres[micro], micros.precisions[micro], volume, weight)


@kernel
def fuse_with_twin(colony: Colony, micro: int) -> None:
    for trail in range(colony.trails.degrees[micro]):
        other = colony.trails.neighbour(micro, trail)
        if is_lighter_twin(colony.micros, micro, other, colony.trails.gap(micro, trail)):
            colony.micros.fuse(other, micro)
            colony.remove(micro)
            return


@kernel
def is_lighter_twin(micros: MicroClusters, micro: int, other: int, gap: float) -> bool:
    weight = micros.weights[micro]
    if micros.slots[micro] != micros.slots[other] or weight > micros.weights[other] or micros.ages[micro] < 8:
        return False
    separation = micros.separation(micro, other)
    if weight < FAINT * micros.total:
        return separation < 16
    alike = abs(micros.wider_by(float(micros.volumes[micro]), other)) < 0.8
    halves = gap < ONE_BLOB and micros.crowds[micro] == 0 and micros.ages[micro] > 100
    return (
        separation < 9 and alike and micros.fusion_loss(micro, other) < (GAUSSIAN_HALVES if halves else TWINS)
    )
