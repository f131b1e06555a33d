"""Tables as LaTeX."""

import re

import pandas as pd

from lnrobust.analysis.document import Table

_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "\n": " ", "\r": " "}
    | {"−": "$-$", "–": "--", "±": r"$\pm$", "×": r"$\times$", "·": r"$\cdot$", "χ": r"$\chi$", "²": "$^2$"}
    | {"≥": r"$\geq$", "≤": r"$\leq$"}
)


def to_latex(table: Table) -> str:
    """A `table` environment that needs the booktabs package."""
    text = table.as_text()
    numeric = [pd.api.types.is_numeric_dtype(column) for _, column in table.frame.items()]

    def line(cells: list[str]) -> str:
        escaped = (cell.translate(_LATEX) for cell in cells)
        return " & ".join(re.sub(r"^-(?=\d)", "$-$", cell) for cell in escaped) + r" \\"

    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{table.caption.translate(_LATEX)}}}",
        rf"\begin{{tabular}}{{{''.join('r' if each else 'l' for each in numeric)}}}",
        r"\toprule",
        line(list(text.columns)),
        r"\midrule",
        *map(line, text.to_numpy().tolist()),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
