"""Everything that leans on the insides of Faust or aiokafka. Both are pinned, and each hook has a test."""
