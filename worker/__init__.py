"""Everything with I/O: the pipeline, Faust, state, files, the web and the commands."""
