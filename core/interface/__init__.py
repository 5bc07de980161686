"""What stages exchange with each other and with a model's callers: points, labels and events."""
