"""The model's columns, as values of a query."""

from typing import Any

from fastml._core.warn import warn
from fastml._data.schema import Schema
from fastml._export.sql.query import Query, double, identifier, literal, without_nan
from fastml._trees.kinds import Kind

_OPERATORS = {"Add": "+", "Sub": "-", "Mul": "*", "Div": "/"}
_NUMERIC_TYPES = "'real', 'integer', 'DOUBLE', 'BIGINT', 'INTEGER'"
_SINCE_MARCH_OF_0 = 719_468  # days, at the start of 1970


def _seconds(column: str) -> str:
    """Since 1970, from a date type or ISO 8601 text, which both engines spell alike; or as
    given."""
    text = f"CAST({column} AS TEXT)"

    def part(start: int, length: int) -> str:
        return f"COALESCE(CAST(NULLIF(SUBSTR({text}, {start}, {length}), '') AS DOUBLE), 0)"

    month = part(6, 2)
    year = f"({part(1, 4)} - CASE WHEN {month} < 3 THEN 1 ELSE 0 END)"  # which starts in March
    leaps = f"FLOOR({year} / 4) - FLOOR({year} / 100) + FLOOR({year} / 400)"
    months = f"FLOOR((153 * ({month} + CASE WHEN {month} < 3 THEN 9 ELSE -3 END) + 2) / 5)"
    days = f"365 * {year} + {leaps} + {months} + {part(9, 2)} - {_SINCE_MARCH_OF_0 + 1}"
    rest = f"SUBSTR({text}, 20)"
    digits = f"SUBSTR({rest}, 1, LENGTH({rest}) - LENGTH(LTRIM({rest}, '.0123456789')))"
    fraction = f"CAST('0' || {digits} AS DOUBLE)"
    clock = f"{part(12, 2)} * 3600 + {part(15, 2)} * 60 + {part(18, 2)} + {fraction}"
    return (
        f"CASE WHEN {text} LIKE '____-__-__%' THEN ({days}) * 86400 + ({clock}) "
        f"WHEN typeof({column}) IN ({_NUMERIC_TYPES}) THEN CAST({text} AS DOUBLE) END"
    )


class Inputs:
    """Each column is read when it is first asked for."""

    def __init__(self, query: Query, schema: Schema) -> None:
        self._query = query
        self._schema = schema
        self._values: dict[int, str] = {}

    def _name(self, column: int) -> str:
        return self._schema.tags[column] if self._schema.tags else self._schema.name(column)

    def _is_text(self, column: int) -> bool:
        return any(isinstance(word, str) for word in self._schema.categories.get(column, ()))

    def _read(self, column: int) -> str:
        source = (
            f"t.{identifier(self._name(column))}"  # alone, SQLite takes an unknown name for text
        )
        if column in self._schema.left_out:
            return "0e0"
        if column in self._schema.dates:
            return _seconds(source)
        if self._is_text(column):
            return f"CAST({source} AS TEXT)"
        number = f"CAST({source} AS DOUBLE)"
        # SQLite casts any text to a number, if only to 0.
        return without_nan(
            f"CASE WHEN {number} = {source} OR typeof({source}) = 'integer' THEN {number} END"
        )

    def value(self, column: int) -> str:
        """A number, a date's seconds, or a category."""
        if column not in self._values:
            self._values[column] = self._query.read(self._read(column))
        return self._values[column]

    def categories(self, column: int, codes: Any) -> list[str]:
        """As literals."""
        words = self._schema.categories[column]
        if self._is_text(column):
            return [literal(str(words[code])) for code in codes]
        return [double(words[code]) for code in codes]

    def look_up(self, column: int, amounts: Any) -> str:
        """The amount of a row's category. The first one is that of gaps and unknown categories."""
        value = self.value(column)
        words = self.categories(column, range(len(self._schema.categories[column])))
        arms = (
            f"WHEN {word} THEN {double(amount)}"
            for word, amount in zip(words, amounts[1:], strict=False)
        )
        text = (
            f"CASE {value} {' '.join(arms)} ELSE {double(amounts[0])} END"
            if words
            else double(amounts[0])
        )
        return self._query.after([value], text)

    def part_of_date(self, kind: Kind, column: int) -> str:
        """By the arithmetic that the kernels use."""
        needs: dict[str, list[str]] = {}  # the named values in each expression

        def graph(operator: str, *operands: Any) -> str:
            texts = [each if isinstance(each, str) else double(each) for each in operands]
            named = [
                name
                for each in operands
                if isinstance(each, str)
                for name in needs.get(each, [each])
            ]
            if operator == "Floor":
                return self._query.after(named, f"FLOOR({texts[0]})")
            text = f"({texts[0]} {_OPERATORS[operator]} {texts[1]})"
            needs[text] = named
            return text

        text = kind.export(graph, self.value(column))
        return self._query.after(needs.get(text, [text]), text)

    def check(self) -> None:
        """Refuse names that SQL cannot tell apart, and warn of text that the query does not
        parse."""
        names = [self._name(column) for column in self._values]
        if len({name.lower() for name in names}) < len(names):
            raise ValueError(
                "Two columns' names differ only in case, which SQL ignores. Rename one."
            )
        schema = self._schema
        for column in sorted(self._values.keys() & schema.dates.keys()):
            if zone := schema.dates[column].zone:
                warn(
                    f"{self._name(column)!r} must be on the clock of {zone}. DuckDB shows a time "
                    f"with a zone on the session's clock, so first run SET TimeZone = '{zone}'."
                )
        spelt = [
            i
            for i, dates in schema.dates.items()
            if dates.spelling and not dates.spelling.startswith("%Y-%m-%d")
        ]
        if parsed := [self._name(i) for i in self._values if i in schema.styles or i in spelt]:
            warn(
                f"Training read {str(parsed[:5])[1:-1]} from text. The query needs plain numbers "
                "there, and dates as a date type or in ISO 8601. SQLite takes any other text as "
                "missing."
            )
