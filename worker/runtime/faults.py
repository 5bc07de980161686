"""Sorts failures into those to retry and those that are fatal, and describes them."""

from aiokafka import errors
from confluent_kafka import KafkaException

from driftnest.core.errors import DriftnestError, SnapshotError
from driftnest.worker.state.changelog import OpenTransaction
from driftnest.worker.state.table import DiskError


class InputGrew(Exception):
    """Output was about to be committed for a topic that has more partitions than the worker knew."""


KAFKA_FAILURES = (
    errors.KafkaError,
    KafkaException,
    OpenTransaction,
    InputGrew,
    TimeoutError,
    ConnectionError,
)
DISK_FAILURES = (DiskError, SnapshotError)

_GRANT = (
    "This login needs to read the input topics, to read and write the topics {app}.*, "
    "to read the group {app}, and to write with the transactional ids {app}.*."
)
# Each fatal error, as both Kafka clients name it, and its remedy.
_REMEDIES = {
    "authorizationfailed": _GRANT,
    "invalidsessiontimeout": "Set session-timeout within the broker's group.min and max.session.timeout.ms.",
    "inconsistentgroupprotocol": "Some other kind of consumer is in the group {app}. Use another app name.",
    "invalidtransactiontimeout": "Raise the broker's transaction.max.timeout.ms to 300000 or more.",
    "notimplemented": "The worker needs Kafka 2.8 or later.",
}
_DESCRIPTIONS = {
    errors.UnknownMemberIdError: "the group has dropped this worker",
    errors.IllegalGenerationError: "the group has moved on",
    errors.ProducerFenced: "another worker has fenced this one",
    TimeoutError: "Kafka did not answer in time",
}


def describe(failure: BaseException) -> str:
    while isinstance(failure, errors.KafkaError) and failure.__cause__:
        failure = failure.__cause__
    if type(failure) in _DESCRIPTIONS:
        return _DESCRIPTIONS[type(failure)]
    if isinstance(failure, OpenTransaction):
        return f"an open transaction holds {failure}"
    if isinstance(failure, InputGrew):
        return f"partitions were added to {failure}"
    if isinstance(failure, KafkaException):
        name, text = failure.args[0].name(), failure.args[0].str()
        return f"{'Kafka cannot be reached' if name == '_TRANSPORT' else name}: {text}"
    name = type(failure).__name__
    return str(failure) if name in str(failure) else f"{name}: {failure}".removesuffix(": ")


def raise_if_fatal(failure: BaseException, app: str) -> None:
    text = describe(failure)
    for name, remedy in _REMEDIES.items():
        if name in text.lower().replace("_", ""):
            raise DriftnestError(f"Kafka refused the worker ({text}). {remedy.format(app=app)}")


def hanging_transaction_error(failure: OpenTransaction) -> DriftnestError:
    return DriftnestError(
        f"A transaction holds {failure}, and Kafka has not ended it though its timeout has passed. That can "
        "follow a time when a partition had no leader. Use `kafka-transactions.sh find-hanging` and `abort` "
        "on the app's topics and __consumer_offsets, then start the worker again."
    )
