"""Act on an app's sustained drift. Usage: python examples/consumer.py BROKERS APP"""

import json
import sys

from confluent_kafka import Consumer

brokers, app = sys.argv[1:]
consumer = Consumer(
    {
        "bootstrap.servers": brokers,
        "group.id": f"{app}.example",
        "isolation.level": "read_committed",  # An aborted transaction's records are not events.
        "auto.offset.reset": "earliest",
        "enable.auto.offset.store": False,
    }
)
consumer.subscribe([f"{app}.drift"])
while True:
    if (message := consumer.poll(1)) is None:
        continue
    if message.error():
        print(message.error(), file=sys.stderr)
        continue
    event = json.loads(message.value() or b"")
    if event["type"] == "drift.sustained":  # Use event_id to make your action safe to repeat.
        changed = [feature["name"] for feature in event["features"]]
        print(
            f"Retrain {event['model']!r} from offset {event['since_offset']}: {changed} changed", flush=True
        )
    consumer.store_offsets(message)
