"""All use of the internals of Faust and aiokafka. Both are pinned, and each hook has a test."""
