"""A query that is built in layers."""

from collections.abc import Sequence

from fastml._io.sql.cells import Cell
from fastml._trees.sql_text import double, identifier

_OPERATORS = {"Add": "+", "Sub": "-", "Mul": "*", "Div": "/"}
_PLAIN_CONSTANTS = 1000


class Query:
    """Named values, each of which is computed once, in the first layer where that is possible.
    This class writes for SQLite and DuckDB."""

    cell_class = Cell
    engine, most_columns = "SQLite", 2000
    copies_subqueries = False  # into each of their uses, even if they are plain

    def __init__(self, table: str | Sequence[str], keep: Sequence[str], results: list[str]) -> None:
        """Its columns are those of the table to `keep`, and then the `results`."""
        parts = [table] if isinstance(table, str) else table
        self._keep = [keep] if isinstance(keep, str) else keep
        is_listed = isinstance(parts, Sequence) and parts
        if not is_listed or not all(isinstance(n, str) and n for n in [*parts, *self._keep]):
            raise ValueError(f"table and keep must be names, not {table!r} and {keep!r}.")
        self._columns = [*self._keep, *results]
        self._refuse_wide(len(self._columns))
        if len(set(self._columns)) < len(self._columns):
            raise ValueError(f"keep would give two columns the same name: {self._columns}.")
        self._source = ".".join(map(identifier, parts))
        self._layers: list[list[str]] = [[]]
        self._names: dict[str, str] = {}  # by expression
        self._levels: dict[str, int] = {}  # by name
        self._taken = {"place"}  # names, in lower case
        self._constants: set[str] = set()

    def _refuse_wide(self, n_columns: int) -> None:
        if n_columns > self.most_columns:
            raise ValueError(
                f"The query would need more columns than {self.engine}'s limit of "
                f"{self.most_columns:,}. Export a model with fewer columns or classes, or use "
                "to_onnx. For the intervals of least squares, fit with intervals=True, which "
                "calibrates smaller ones."
            )

    def refuse_twins(self, names: Sequence[str]) -> None:
        """Refuse names that the engine cannot tell apart."""
        if len({name.lower() for name in names}) < len(names):
            raise ValueError(
                "Two columns' names differ only in case, which SQL ignores. Rename one."
            )

    def _new_name(self, wanted: str) -> str:
        name = wanted or f"v{len(self._names)}"
        while name.lower() in self._taken:
            name += "_"
        self._taken.add(name.lower())
        return identifier(name) if wanted else name

    def _put(self, expression: str, level: int, wanted: str = "") -> str:
        if expression not in self._names:
            name = self._names[expression] = self._new_name(wanted)
            self._levels[name] = level
            if level == len(self._layers):
                self._layers.append([])
            self._layers[level].append(f"{expression} AS {name}")
            self._refuse_wide(len(self._names) + 1)
        return self._names[expression]

    def read(self, expression: str, name: str = "") -> str:
        """Name an expression of the source's columns, whose table is called `t`."""
        return self._put(expression, 0, name)

    def after(self, operands: Sequence[str], expression: str, name: str = "") -> str:
        """Name an expression of the named `operands`."""
        level = 1 + max((self._levels[operand] for operand in operands), default=0)
        return self._put(expression, level, name)

    def after_all(self, expressions: Sequence[str]) -> list[str]:
        """Name some expressions of any values so far."""
        level = len(self._layers)
        return [self._put(expression, level) for expression in expressions]

    def named(self, value: str) -> str:
        """A name as it is; or else a name for an expression of any values so far."""
        return value if value in self._levels else self.after_all([value])[0]

    def highest(self, values: list[str]) -> str:
        """Name the highest of some named values, by a knockout: the engines share no function."""
        while len(values) > 1:
            matches = zip(values[::2], values[1::2], strict=False)
            winners = [
                self.after([a, b], f"CASE WHEN {a} > {b} THEN {a} ELSE {b} END") for a, b in matches
            ]
            values = winners + values[2 * len(winners) :]
        return values[0]

    def exp(self, expression: str) -> str:
        """Its exponential."""
        return f"EXP({expression})"

    def __call__(self, operator: str, *operands: str | float) -> str:
        """Arithmetic on named values, by the names of ONNX's operators, as a `Symbol` asks."""
        texts = [each if isinstance(each, str) else double(each) for each in operands]
        named = [each for each in operands if isinstance(each, str)]
        if operator == "Floor":
            return self.after(named, f"FLOOR({texts[0]})")
        text = f"({texts[0]} {_OPERATORS[operator]} {texts[1]})"
        self._levels[text] = max(self._levels[each] for each in named)
        return text

    def constant(self, text: str, beside: str) -> str:
        """A literal that meets a value of its own type, named `beside`.

        SQLite looks for each constant among all the earlier ones, which takes minutes for a forest.
        So after the first thousand, a literal is written as an expression that it takes to vary.
        """
        if len(self._constants) < _PLAIN_CONSTANTS:
            self._constants.add(text)
        return text if text in self._constants else f"COALESCE({text}, {beside})"

    def select(self, results: list[str]) -> str:
        """The whole text. With several layers, each is materialised, or SQLite would copy it into
        each of its uses. DuckDB may then reorder its rows, so they are numbered."""
        kept = [self.read(f"t.{identifier(name)}", name) for name in self._keep]
        named = zip(kept + results, map(identifier, self._columns), strict=True)
        columns = ",\n  ".join(f"{text} AS {name}" for text, name in named)
        source = f"{self._source} AS t"
        if len(self._layers) == 1 and not self.copies_subqueries:
            inputs = ",\n    ".join(self._layers[0] or ["1"])
            cleaned = f"(\n  SELECT\n    {inputs}\n  FROM {source}\n)"
            return f"SELECT\n  {columns}\nFROM {cleaned} AS inputs"
        steps = []
        for level, layer in enumerate(self._layers):
            values = ",\n    ".join(["*" if level else "ROW_NUMBER() OVER () AS place", *layer])
            step = f"fastml_{level}"
            steps.append(f"{step} AS MATERIALIZED (\n  SELECT\n    {values}\n  FROM {source}\n)")
            source = step
        select = f"SELECT\n  {columns}\nFROM {source}\nORDER BY {source}.place"
        return f"WITH {', '.join(steps)}\n{select}"
