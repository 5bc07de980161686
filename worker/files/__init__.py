"""Files in and out: the one reader behind `run`, `replay` and `demo`, and what they do with it.

`inputs.InputFiles` makes one stream of several files. `run.run` sends it through the pipeline into a
folder, `replay.replay` sends it to a topic, and `record.record` saves a topic.
"""
