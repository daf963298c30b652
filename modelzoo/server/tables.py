"""The database as the newest migration leaves it. A change here needs a new one in migrations/versions."""

from sqlalchemy import Column, Float, ForeignKey, Index, Integer, LargeBinary, MetaData, Table, Text

metadata = MetaData()
predictions = Table(
    "predictions",
    metadata,
    Column("id", Integer, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("created", "day", "model", "model_title", "verdict", "label")),
    *(Column(name, Float) for name in ("confidence", "score", "threshold")),
    Column("severity", Text),
    *(Column(name, Text, nullable=False) for name in ("file", "device", "environment", "notes", "words")),
    # Analytics read these alone.
    Index("by_day", "day", "verdict", "label", "severity", "model", "device"),
    Index("by_device", "device", "verdict", "day", "model"),
    sqlite_autoincrement=True,  # a link to a deleted prediction must never show another
)
details = Table(
    "details",
    metadata,
    Column("id", Integer, ForeignKey("predictions.id", ondelete="CASCADE"), primary_key=True),
    Column("body", Text, nullable=False),
    Column("heat_map", LargeBinary, nullable=False),
)
