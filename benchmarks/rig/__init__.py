"""Real workers on a real broker: what the worker's benchmark, fault harness and tests share."""
