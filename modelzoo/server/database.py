"""Opens the database of predictions, and brings it up to date."""

from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Engine, create_engine, event, inspect
from sqlalchemy.exc import DBAPIError

from modelzoo.errors import UserError

VERSION_TABLE, PATIENCE_SECONDS = "predictions_format", 60


def open_database(path: Path) -> Engine:
    path.parent.mkdir(parents=True, exist_ok=True)
    url = URL.create("sqlite", database=str(path.absolute()))
    engine = create_engine(url, connect_args={"timeout": PATIENCE_SECONDS}, max_overflow=-1)

    @event.listens_for(engine, "connect")
    def prepare(connection: Any, _: Any) -> None:
        # FULL: a commit returns only once it is on the disk.
        connection.executescript("PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON; PRAGMA mmap_size=268435456")

    try:
        with engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")  # the driver would commit each table on its own
            if (tables := inspect(connection).get_table_names()) and VERSION_TABLE not in tables:
                raise UserError(f"{path} is another program's database. Choose another file with --database.")
            settings = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
            settings.set_main_option("script_location", f"{__package__}:migrations")
            command.upgrade(settings, "head")
        with engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
    except CommandError as error:
        raise UserError(f"{path} was written by a newer mcu-modelzoo. Upgrade to open it.") from error
    except DBAPIError as error:
        raise UserError(f"cannot open the database {path}: {error.orig}.") from error
    return engine
