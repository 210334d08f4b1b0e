"""What a query does otherwise for PostgreSQL, whose types are settled before it reads a row."""

import re
from collections.abc import Sequence

from fastml._io.sql.cells import Cell
from fastml._io.sql.query import Query
from fastml._trees.sql_text import INFINITY, case, literal

_LONGEST_NAME = 63  # bytes, after which a name is cut off
_TYPES = (
    "smallint, integer, bigint, numeric, real, double precision, boolean, date, interval, "
    "timestamp, timestamptz, time, timetz"
)
_NUMBER = r"^\s*[-+]?(([0-9]+[.]?[0-9]*|[.][0-9]+)(e[-+]?[0-9]+)?|inf|infinity)\s*$"
_LOWEST_EXPONENT = "-7e2"  # PostgreSQL takes an underflow for an error
_TOKEN = re.compile(r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|\d[\d.]*e[-+]?\d+|\w+""")
_WORDS = {"DOUBLE": "DOUBLE PRECISION", "INSTR": "STRPOS", INFINITY: "'Infinity'::float8"}


class PostgresCell(Cell):
    """Any type can be cast to text, and few to anything else. So each cell is read as text."""

    @property
    def type(self) -> str:
        """With any kind of text, or of category, as DuckDB's VARCHAR."""
        own = f"UPPER(CAST(pg_typeof({self.source}) AS TEXT))"
        return f"CASE WHEN {self.is_typed} THEN {own} ELSE 'VARCHAR' END"

    @property
    def is_typed(self) -> str:
        return f"pg_typeof({self.source}) = ANY (CAST('{{{_TYPES}}}' AS regtype[]))"

    @property
    def date_text(self) -> str:
        """JSON spells dates alike whatever the session's DateStyle."""
        return f"(to_json({self.source}) #>> '{{}}')"

    @property
    def number(self) -> str:
        kinds = [
            ("CAST('real' AS regtype)", f"CAST(CAST({self.text} AS REAL) AS DOUBLE)"),
            ("CAST('boolean' AS regtype)", f"CAST({self.text} = 'true' AS INTEGER)"),
        ]
        return case(kinds, f"CAST({self.text} AS DOUBLE)", f"pg_typeof({self.source})")

    @property
    def is_number(self) -> str:
        return f"{self.text} ~* {literal(_NUMBER)}"

    @staticmethod
    def matches(text: str, pattern: str) -> str:
        pieces = re.findall(r"\[.*?\]|.", pattern, re.DOTALL)
        spelt = (
            ".*" if each == "*" else re.escape(each) if len(each) == 1 else each for each in pieces
        )
        return f"{text} ~ {literal('^' + ''.join(spelt) + '$')}"

    @staticmethod
    def failure(message: str, value: str, result_type: str = "DOUBLE") -> str:
        """PostgreSQL quotes the text that it cannot read as an integer."""
        text = f"{literal(f'{message} It holds: ')} || CAST({value} AS TEXT)"
        return f"CAST(CAST({text} AS INTEGER) AS {result_type})"


def _respelt(match: re.Match[str]) -> str:
    """A plain number would be a decimal. A backslash in plain quotes depends on a setting."""
    token = match[0]
    if token in _WORDS:
        return _WORDS[token]
    if token[0] == "'" and "\\" in token:
        return "E" + token.replace("\\", "\\\\")
    return f"{token}::float8" if token[0].isdigit() and "e" in token else token


class PostgresQuery(Query):
    """It is built as the others are, and then some of its words are respelt."""

    cell_class = PostgresCell
    engine, most_columns = "PostgreSQL", 1664
    copies_subqueries = True

    def __init__(self, table: str | Sequence[str], keep: Sequence[str], results: list[str]) -> None:
        super().__init__(table, keep, results)
        self.refuse_twins(self._columns)

    def refuse_twins(self, names: Sequence[str]) -> None:
        starts: dict[bytes, str] = {}
        for name in names:
            if (other := starts.setdefault(name.encode()[:_LONGEST_NAME], name)) != name:
                raise ValueError(
                    f"PostgreSQL cuts a name off after {_LONGEST_NAME} bytes, and so cannot tell "
                    f"{other!r} from {name!r}. Shorten them."
                )

    def _new_name(self, wanted: str) -> str:
        is_short = len(wanted.encode()) < _LONGEST_NAME - 10  # with room for what sets it apart
        return super()._new_name(wanted if is_short else "")

    def exp(self, expression: str) -> str:
        return f"EXP(float8larger({expression}, {_LOWEST_EXPONENT}))"

    def constant(self, text: str, beside: str) -> str:
        return text

    def select(self, results: list[str]) -> str:
        return _TOKEN.sub(_respelt, super().select(results))
