"""Predictions and their details."""

from alembic import op
from sqlalchemy import Column, Float, ForeignKey, Integer, LargeBinary, Text

revision, down_revision = "1", None


def upgrade() -> None:
    texts = (
        "created",
        "day",
        "model",
        "model_title",
        "verdict",
        "label",
        "file",
        "device",
        "environment",
        "notes",
        "words",
    )
    op.create_table(
        "predictions",
        Column("id", Integer, primary_key=True),
        Column("confidence", Float),
        Column("score", Float),
        Column("threshold", Float),
        Column("severity", Text),
        *(Column(name, Text, nullable=False) for name in texts),
        sqlite_autoincrement=True,
    )
    op.create_index("by_day", "predictions", ["day", "verdict", "label", "severity", "model", "device"])
    op.create_index("by_device", "predictions", ["device", "verdict", "day", "model"])
    key = Column("id", Integer, ForeignKey("predictions.id", ondelete="CASCADE"), primary_key=True)
    op.create_table(
        "details", key, Column("body", Text, nullable=False), Column("heat_map", LargeBinary, nullable=False)
    )
