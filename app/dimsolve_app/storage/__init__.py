"""Where contexts are kept: an append-only log for each, in SQLite or PostgreSQL."""
