"""Statements that run for every trial, compiled once and sent straight to the driver.

SQLAlchemy's own way from a statement to its rows takes several times as long as SQLite does.
"""

from collections import namedtuple
from typing import Any

import sqlalchemy as sql
from sqlalchemy.dialects.postgresql import psycopg
from sqlalchemy.dialects.sqlite import pysqlite


class Statement:
    """Values pass as the driver has them, so JSON must go in, and be selected, as text."""

    def __init__(self, dialect: str, statement: Any) -> None:
        driver: Any = pysqlite if dialect == "sqlite" else psycopg
        style = "named" if dialect == "sqlite" else "pyformat"
        compiled = statement.compile(dialect=driver.dialect(paramstyle=style))
        self._text: str = compiled.string
        self._constants = {
            name: bound.value for bound, name in compiled.bind_names.items() if not bound.required
        }
        self._row: Any = namedtuple("Row", statement.exported_columns.keys())  # type: ignore[misc]

    def rows(self, db: sql.Connection, **values: Any) -> list[Any]:
        """Return the rows, with their columns as attributes."""
        return list(map(self._row._make, self._run(db, values)[0]))

    def first(self, db: sql.Connection, **values: Any) -> Any:
        """Return the first row, or None."""
        return next(iter(self.rows(db, **values)), None)

    def write(self, db: sql.Connection, **values: Any) -> int:
        """Return the number of rows written."""
        return self._run(db, values)[1]

    def _run(self, db: sql.Connection, values: dict[str, Any]) -> tuple[list[Any], int]:
        connection: Any = db.connection.driver_connection
        try:
            cursor = connection.execute(self._text, self._constants | values)
            return cursor.fetchall() if cursor.description else [], cursor.rowcount
        except connection.Error as error:
            raise sql.exc.DBAPIError.instance(
                self._text, None, error, connection.Error, dialect=db.dialect
            ) from error
