"""The Faust worker, from the outside in.

process    starts up, and ends on a signal or a failure
app        the Faust app: an agent for each input topic, and the state table
tenure     one assignment of partitions: fence, recover, commit, and begin again after a fault
partition  one partition's pipeline, its replay and its snapshots
hooks      everything that leans on the insides of Faust or aiokafka
"""
