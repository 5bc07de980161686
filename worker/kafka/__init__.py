"""Kafka's side of things: clients and their security, topic names, Schema Registry, a local broker."""
