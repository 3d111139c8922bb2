"""The tables. Callers' text is stored only inside ASCII JSON, so a NUL or a lone surrogate is safe on any database."""

from sqlalchemy import BigInteger, Column, Double, ForeignKey, Integer, LargeBinary, MetaData, String, Table, Text

metadata = MetaData()

contexts = Table(
    "dimsolve_contexts",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("owner", String(64), nullable=False),  # a hash of the token; empty without tokens
    Column("default_min", Text, nullable=False),  # JSON, since it is null or an integer of any size
    Column("version", BigInteger, nullable=False),
    Column("stamp", String(16), nullable=False),  # of the last change
    Column("log_bytes", BigInteger, nullable=False),
    Column("used_at", Double, nullable=False, index=True),
    # A writer that lost a race reserves the next write, so that a slow batch is not overtaken for ever.
    Column("reserved_by", String(16), nullable=False, server_default=""),
    Column("reserved_until", Double, nullable=False, server_default="0"),
)

changes = Table(
    "dimsolve_changes",
    metadata,
    Column("context_id", ForeignKey(contexts.c.id, ondelete="CASCADE"), primary_key=True),
    Column("version", BigInteger, primary_key=True),
    # Random. After a restore from backup a version number is used again, and a cached copy must not pass for it.
    Column("stamp", String(16), nullable=False),
    Column("format", Integer, nullable=False),
    Column("ops", Text, nullable=False),
)

replies = Table(
    "dimsolve_replies",
    metadata,
    Column("key", String(64), primary_key=True),  # a hash of the owner and the idempotency key
    Column("fingerprint", String(64), nullable=False),  # a hash of the request
    Column("status", Integer, nullable=False),
    Column("version", BigInteger),
    Column("body", LargeBinary, nullable=False),
    Column("expires_at", Double, nullable=False, index=True),
)
