"""What a worker stores: checkpoints, snapshots, and the table and changelog that hold them."""
