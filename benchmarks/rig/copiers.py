"""Peers that only copy or join records from one topic to another, each written as its own docs show.

    python -P copiers.py NAME BROKERS SOURCE TARGET SCRATCH_FOLDER

It imports nothing of ours, so that it can run in another environment.
"""

import sys
from typing import Any


def bare(brokers: str, source: str, target: str) -> None:
    """Raw bytes in large batches, with no transactions: the least that confluent-kafka can do."""
    from confluent_kafka import Consumer, Producer

    consumer = Consumer({"bootstrap.servers": brokers, "group.id": target, "auto.offset.reset": "earliest"})
    producer = Producer({"bootstrap.servers": brokers, "queue.buffering.max.messages": 0})
    consumer.subscribe([source])
    while True:
        for message in consumer.consume(5000, 0.1):
            producer.produce(target, message.value(), message.key())
        producer.poll(0)


def quix(brokers: str, source: str, target: str) -> None:
    from quixstreams import Application

    app = Application(broker_address=brokers, consumer_group=target, auto_offset_reset="earliest")
    points = app.dataframe(app.topic(source, value_deserializer="json"))
    points.to_topic(app.topic(target, value_serializer="json"))
    app.run()


def quix_join(brokers: str, source: str, target: str) -> None:
    """The least join that survives a restart: a key's point goes out once it has five readings."""
    from quixstreams import Application

    def join(reading: dict[str, Any], state: Any) -> Any:
        time = reading["date"]["utc"]
        point = state.get(time, {}) | {reading["parameter"]: reading["value"]}
        if len(point) < 5:
            state.set(time, point)
            return None
        state.delete(time)
        return {"time": time, "features": point}

    app = Application(
        broker_address=brokers,
        consumer_group=target,
        auto_offset_reset="earliest",
        state_dir=f"{sys.argv[5]}/quix",
    )
    points = app.dataframe(app.topic(source, value_deserializer="json")).apply(join, stateful=True)
    points.filter(bool).to_topic(app.topic(target, value_serializer="json"))
    app.run()


def stock_faust(brokers: str, source: str, target: str) -> None:
    import faust

    app = faust.App(target, broker=f"kafka://{brokers}", web_enabled=False, datadir=f"{sys.argv[5]}/faust")
    copies = app.topic(target)

    @app.agent(app.topic(source))
    async def copy(points: Any) -> None:
        async for point in points:
            await copies.send(value=point)

    faust.Worker(app, loglevel="warning").execute_from_commandline()


if __name__ == "__main__":
    {"bare": bare, "quix": quix, "quix_join": quix_join, "faust": stock_faust}[sys.argv[1]](*sys.argv[2:5])
