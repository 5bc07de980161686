"""The one kind of error that users are meant to read."""


class DriftnestError(Exception):
    """A problem the user can fix. Its text gives the fact, the cause and the remedy."""


class SnapshotError(DriftnestError):
    """Stored state that is damaged, or that this version cannot read."""
