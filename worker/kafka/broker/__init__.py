"""One Apache Kafka node on loopback, for demos, tests and benchmarks."""

from driftnest.worker.kafka.broker.distribution import KAFKA_VERSION, KafkaUnavailable
from driftnest.worker.kafka.broker.node import Broker

__all__ = ["KAFKA_VERSION", "Broker", "KafkaUnavailable"]
