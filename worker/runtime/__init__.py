"""The Faust worker, from the outside in.

process         starts up, and ends on a signal or a failure
app             the Faust app: an agent for each input topic, and the state table
assignment      one assignment of partitions: fence, recover, commit, and begin again after a fault
dispatcher      routes fetched batches to partition tasks, and buffers their output until commit
partition_task  one partition's pipeline, its replay and its snapshots
forwarder       merges the partitions of a regrouped input into its repartition topic
handover        moves an input's models to that topic, once
control         follows the commands in the control topic
hooks           all use of the internals of Faust and aiokafka
"""
