"""The story of a model as a page: written to a file by `run` and `demo`, served live by the worker."""
