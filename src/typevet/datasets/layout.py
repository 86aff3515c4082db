"""Finding the `[columns]` keys that an untidy table needs, by reading it in the ways it allows."""

from typing import Any

from typevet.datasets.cells import folded
from typevet.datasets.delimited import BAD_QUOTES
from typevet.datasets.options import Columns
from typevet.datasets.problems import RowProblem
from typevet.datasets.roles import candidates
from typevet.datasets.sources import RowSource, open_source
from typevet.datasets.survey import Survey
from typevet.datasets.tables import OVERFLOW, column_name
from typevet.errors import InputError


def survey_rows(rows: RowSource, columns: Columns, notes: list[str]) -> tuple[Survey, Columns]:
    """Adds a note for each key that it sets."""
    survey, error = _read(rows, columns)
    if error and BAD_QUOTES in str(error) and columns.quotes is None:
        literal, other_error = _read(rows, columns, quotes=False)
        if other_error is None:
            survey, error, columns = literal, None, columns.model_copy(update={"quotes": False})
            notes.append("Quotation marks are read as ordinary text.")
    if error and OVERFLOW in str(error):
        named = list(survey.columns)
        survey, error = _read(rows, columns, overflow="ignore")
        if error is None and named and _text_has_spilt(survey, named):
            survey, error = _read(rows, columns, overflow="join")
            columns = columns.model_copy(update={"overflow": "join"})
            notes.append(f"Cells to the right of {named[-1]!r} are joined to it: check that.")
        else:
            columns = columns.model_copy(update={"overflow": "ignore"})
    if error:
        raise error
    headings = [name for name, column in survey.columns.items() if column.values[name] < 2]
    is_named = any(candidates(role, headings) for role in ("state", "gold"))
    if columns.header and not is_named and survey.header_is_a_row():
        bare, error = _read(rows, columns, header=False)
        if error is None and column_name(0) in bare.columns:
            notes.append("The first line is a row, so the columns go by their numbers.")
            return bare, columns.model_copy(update={"header": False})
    return survey, columns


def _read(rows: RowSource, columns: Columns, **keys: Any) -> tuple[Survey, InputError | None]:
    source, survey = open_source(rows, columns.model_copy(update=keys)), Survey()
    try:
        survey.read(source.records)
    except InputError as error:
        return survey, error
    except RowProblem as problem:
        return survey, source.problems.fatal(None, problem)
    if source.problems.count:
        return survey, source.problems.error()
    survey.in_text_file = source.problems.unit == "line"
    return survey, None if survey.rows else source.problems.fatal(None, "there are no rows.")


def _text_has_spilt(survey: Survey, named: list[str]) -> bool:
    """As when a writer failed to quote its commas, and not a column of labels without a name."""
    spilt = [column for name, column in survey.columns.items() if name not in named]
    labels = {
        folded(label)
        for name in named
        if survey.columns[name].may_be_gold
        for label in survey.columns[name].values
    }
    return (
        survey.in_text_file
        and survey.columns[named[-1]].may_be_state
        and not any(c.may_be_gold or labels & set(map(folded, c.values)) for c in spilt[:1])
    )
