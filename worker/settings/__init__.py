"""Settings by concern. Each has one name: a flag, a DRIFTNEST_* variable and a key in a TOML file.

A group is a frozen dataclass whose docstring is its heading in `--help`, and whose fields are
`Annotated[type, "help"]`. These modules import nothing heavy.
"""

from driftnest.worker.settings.kinds import POSITIONAL, Secret

__all__ = ["POSITIONAL", "Secret"]
