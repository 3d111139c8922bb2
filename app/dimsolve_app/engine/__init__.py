"""What requests do, apart from HTTP: running batches of ops on live copies of stored contexts."""
