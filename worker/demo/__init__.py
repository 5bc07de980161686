"""`driftnest demo`: a local Kafka, a worker, a replayed feed and its events, in one command."""
