"""Shows the first rows of a table or a result, in a terminal and in a notebook."""

from typing import NamedTuple

SHOWN_ROWS = 10
WIDEST_CELL = 32
WIDEST_LINE = 120


class Column(NamedTuple):
    name: str
    type: str
    cells: list[str]  # One more than is shown, if there are more.


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _summary(columns: list[Column]) -> str:
    rows = len(columns[0].cells) if columns else 0
    shown = f"first {SHOWN_ROWS} rows" if rows > SHOWN_ROWS else count_of(rows, "row")
    return f"{shown}, {count_of(len(columns), 'column')}"


def _fitted(text: str) -> str:
    text = text if text.isprintable() else repr(text)[1:-1]
    return text if len(text) <= WIDEST_CELL else text[: WIDEST_CELL - 3] + "..."


def as_grid(columns: list[Column], footer: str = "") -> str:
    """Leaves out the columns that a line has no room for."""
    lines = [""] * (3 + min(len(columns[0].cells), SHOWN_ROWS)) if columns else []
    for name, type, cells in columns:
        texts = [_fitted(text) for text in (name, type, *cells[:SHOWN_ROWS])]
        width = max(map(len, texts))
        if len(lines[0]) + width > WIDEST_LINE - len("  ..."):
            lines = [line + "..." for line in lines]
            break
        texts.insert(2, "-" * width)
        lines = [f"{line}{text:{width}}  " for line, text in zip(lines, texts, strict=True)]
    return "\n".join([*map(str.rstrip, lines), f"({footer or _summary(columns)})"])


def as_html(columns: list[Column], footer: str = "") -> str:
    from html import escape

    head = "".join(f"<th>{escape(name)}<br><small>{escape(type)}</small></th>" for name, type, _ in columns)
    rows = zip(*(column.cells[:SHOWN_ROWS] for column in columns), strict=True)
    body = "".join(f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>" for row in rows)
    note = escape(footer or _summary(columns))
    # The classes keep Jupyter from reading what stands between two dollar signs as a formula.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table><small>{note}</small></div>"
    )
