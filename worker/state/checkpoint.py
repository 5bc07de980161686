"""A partition's committed offset, and the snapshot from which a replay reaches it.

Each transaction writes it twice: as the metadata of the group's offset, and to the changelog, where
it outlasts the group.
"""

import hashlib
import zlib
from dataclasses import dataclass
from typing import NamedTuple, Self

import orjson

from driftnest.core.compiled import I64
from driftnest.core.errors import DriftnestError
from driftnest.worker.kafka.topics import TopicPartition, repartition_topic

FORMAT = 2
NO_TOPIC_ID = "A" * 22  # all zeros, as brokers before Kafka 2.8 give for every topic


class BlobRef(NamedTuple):
    """Identifies one version of a stored value."""

    pieces: int
    checksum: int
    min_offset: int  # Neither it nor anything it refers to lies before this offset of the changelog.


class Digest(NamedTuple):
    """Running checksums that tell whether a replay repeated what was committed."""

    offsets: int = 0
    clusters: int = 0

    def after(self, offsets: I64, clusters: I64) -> "Digest":
        return Digest(zlib.crc32(offsets.data, self.offsets), zlib.crc32(clusters.data, self.clusters))


@dataclass(frozen=True)
class Checkpoint:
    """The fields are stored under these names."""

    offset: int  # of the next record
    generation: int  # that the partition began with
    newest_generation: int  # that any of its models has had
    input_id: str  # A topic that is created again has another id.
    origin: int | None  # where the generation began; None once reading from there would not rebuild it
    recipe: str = ""  # the fingerprint of the settings and algorithm version
    digest: Digest = Digest()  # noqa: RUF009
    snapshot: BlobRef | None = None  # None until a record has been read
    changelog_id: str = ""  # of the topic that holds the snapshot
    forget: tuple[str, ...] = ()  # fingerprints of keys whose models `driftnest reset` has ended
    # The input's partitions when the generation began, or those that a forwarder sends to. 0 in format 1.
    partitions: int = 0
    repartition_id: str = ""  # of the topic that the records are forwarded to; then it has no models
    control_id: str = ""  # of the control topic
    next_command: int = 0  # the offset there of the first command that the partition has not taken

    @classmethod
    def fresh(
        cls, offset: int, input_id: str, previous: "Checkpoint | None" = None, partitions: int = 0
    ) -> Self:
        generation = previous.newest_generation + 1 if previous else 0
        return cls(offset, generation, generation, input_id, origin=offset, partitions=partitions)

    def is_of(self, input_id: str) -> bool:
        """Whether it can belong to the topic with this id. Release 0.1.0 also ran where topics had none."""
        return self.input_id in (input_id, NO_TOPIC_ID)

    def forwarded_to(self, app: str, topic: str) -> list[TopicPartition]:
        """Of an input's partition 0: the partitions that hold the input's models, if it is regrouped."""
        count = self.partitions if self.repartition_id else 0
        return [TopicPartition(repartition_topic(app, topic), number) for number in range(count)]

    def encode(self) -> str:
        return orjson.dumps({"driftnest": FORMAT, **vars(self)}, default=list).decode()

    @classmethod
    def decode(cls, text: str | bytes | None) -> Self | None:
        """None for anything else, such as the empty metadata that Kafka's own tools leave."""
        try:
            fields = orjson.loads(text or "")
            if (version := fields.pop("driftnest")) > FORMAT:
                raise DriftnestError(
                    f"The app's state has format {version}, and this driftnest reads up to {FORMAT}. "
                    "A later release wrote it: upgrade, or use another app name."
                )
            fields["digest"], fields["forget"] = Digest(*fields["digest"]), tuple(fields["forget"])
            fields["snapshot"] = fields["snapshot"] and BlobRef(*fields["snapshot"])
            return cls(**fields)
        except (ValueError, TypeError, LookupError, AttributeError):
            return None


def checkpoint_key(topic: str) -> bytes:
    return f"{topic}/checkpoint".encode()


def fingerprint(data: bytes) -> str:
    """Short enough for an offset's metadata, which Kafka limits to 4 KB."""
    return hashlib.blake2b(data, digest_size=8).hexdigest()
