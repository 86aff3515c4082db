"""From whatever the user has to a `Dataset`, or to one error that lists all that is wrong."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from typevet.datasets.cells import UnsavedFormula, as_text, folded
from typevet.datasets.checking import Record, RecordReader
from typevet.datasets.dataset import Dataset
from typevet.datasets.images import read_image
from typevet.datasets.options import Columns
from typevet.datasets.problems import Problems, RowProblem, listing, quoted
from typevet.datasets.roles import Roles, chosen_names
from typevet.datasets.rows import CheckedRow, split_name
from typevet.datasets.sources import RowSource, open_source
from typevet.datasets.spool import Spool
from typevet.datasets.states import derived_split, text_digest
from typevet.errors import InputError
from typevet.questions.types import Question

type RowsLike = RowSource | Dataset

_ID_DIGITS = 16


def load_rows(
    source: RowsLike,
    questions: Mapping[str, Question],
    columns: Columns | None = None,
    *,
    recorded: bool = False,
) -> Dataset:
    """`source` is a path, "-", a DataFrame, or an iterable of dicts, `WordingRow`s or texts.

    It is read once. A `Dataset` is taken as it is, to be asked these questions.
    """
    if isinstance(source, Dataset):
        return replace(source, read=partial(_ask_again, source, questions, recorded))
    columns = columns or Columns.model_construct()
    opened = open_source(source, columns)
    problems = opened.problems
    reader = RecordReader(questions, columns, recorded, opened.folder)
    loader = _Loader(reader, problems, recorded)
    for place, record in opened.records:
        loader.add(place, record)
    present = set(map(folded, reader.header))
    if absent := [name for name in chosen_names(columns) if folded(name) not in present]:
        message = f"there is no column {listing(absent)}. The rows have {listing(reader.header)}."
        if absent == [columns.gold]:
            message += ' For rows without labels, set `gold = ""` under [columns].'
        if present:  # every other problem may follow from this one
            raise Problems(problems.source).fatal(None, message)
    for doubt in reader.doubts():
        problems.add(None, doubt)
    if problems.count:
        raise problems.error()
    if not loader.splits:
        raise problems.fatal(None, "there are no rows.")
    return loader.finish()


class _Loader:
    """Gives each row its id and split, which depend on the other rows."""

    def __init__(self, reader: RecordReader, problems: Problems, recorded: bool) -> None:
        self._reader, self._problems, self._recorded = reader, problems, recorded
        self._spool = Spool()
        self.splits: list[str] = []
        self._id_places: dict[str, int] = {}
        self._occurrences: dict[str, int] = {}
        self._group_splits: dict[str, str] = {}
        self._following_group: list[tuple[int, str]] = []
        self._splits_given = self._ids_given = self._own_questions = False

    def add(self, place: int, record: Record) -> None:
        reader, problems = self._reader, self._problems
        try:
            roles = reader.roles_for(tuple(record))
            if UnsavedFormula in map(type, record.values()):
                record = _without_formulas(record, roles)
            asked = reader.asked(record, roles)
            record_id = as_text(record[roles.id]) if roles.id else ""
        except RowProblem as problem:
            problems.add(place, problem)
            return
        gold = probabilities = None
        try:
            gold = reader.gold(record, roles, asked)
        except RowProblem as problem:
            problems.add(place, problem)
        try:
            if self._recorded:
                probabilities = reader.probabilities(record, roles, asked)
        except RowProblem as problem:
            problems.add(place, f"id {quoted(record_id)}: {problem}" if record_id else problem)
        try:
            state, digest, twin, media = reader.content(record, roles, record_id)
            if gold and type(state) is dict and asked is reader.shared:
                for name, position in gold.items():
                    reader.leaks[name].see(state, position)
            self._ids_given |= record_id != ""
            record_id = record_id or self._derive_id(digest, asked.digest)
            if (first := self._id_places.setdefault(record_id, place)) != place:
                raise RowProblem(
                    f"the id {quoted(record_id)} is also on {problems.unit} {first}. Give each row "
                    'its own, or set `id = ""` under [columns].'
                )
            group = (as_text(record[roles.group]) or None) if roles.group else None
            self.splits.append(self._split(record, roles, group, twin))
        except RowProblem as problem:
            problems.add(place, problem)
        if not problems.count:
            own = asked.questions if asked.digest else None
            self._own_questions |= own is not None
            row = (record_id, state, digest, twin, own, gold, group, media, probabilities, record)
            self._spool.add(row)

    def _derive_id(self, state_digest: str, question_digest: str) -> str:
        digest = text_digest(state_digest + question_digest) if question_digest else state_digest
        stem = digest[:_ID_DIGITS]
        if stem not in self._id_places:
            return stem
        occurrence = self._occurrences[stem] = self._occurrences.get(stem, 1) + 1
        return f"{stem}-{occurrence}"

    def _split(self, record: Record, roles: Roles, group: str | None, twin: str) -> str:
        if roles.split and (typed := as_text(record[roles.split])):
            self._splits_given, split = True, split_name(typed)
            if group and (first := self._group_splits.setdefault(group, split)) != split:
                raise RowProblem(
                    f"the group {quoted(group)} is in the splits {first!r} and {split!r}. Keep a "
                    'group in one split, or set `group = ""` under [columns].'
                )
            return split
        if group is None:
            return derived_split(twin)
        self._following_group.append((len(self.splits), group))
        return derived_split(text_digest(f"\0group:{group}"))

    def finish(self) -> Dataset:
        self._spool.flush()
        for position, group in self._following_group:
            self.splits[position] = self._group_splits.get(group, self.splits[position])
        return Dataset(
            partial(_read_back, self._spool, self.splits, self._reader.shared.questions),
            self.splits,
            splits_given=self._splits_given,
            header=list(self._reader.header),
            ids_given=self._ids_given,
            own_questions=self._own_questions,
        )


def _without_formulas(record: Record, roles: Roles) -> Record:
    if needed := [name for name in roles.read_columns if type(record[name]) is UnsavedFormula]:
        raise RowProblem(
            f"{listing(needed)} holds a formula with no saved value. Open the workbook in a "
            "spreadsheet program and save it, or write values in place of the formulas."
        )
    return {name: "" if type(cell) is UnsavedFormula else cell for name, cell in record.items()}


def _read_back(
    spool: Spool, splits: list[str], questions: Mapping[str, Question]
) -> Iterator[CheckedRow]:
    for split, row in zip(splits, spool, strict=True):
        record_id, state, digest, twin, own, gold, group, media, recorded, record = row
        try:
            images = tuple(map(read_image, media)) if media else ()
        except RowProblem as problem:
            raise InputError(f"Row {record_id!r} changed during the run: {problem}") from None
        yield CheckedRow(
            record_id, split, state, digest, twin, own or questions, gold, group, images,
            recorded, record, own is not None,
        )  # fmt: skip


def _ask_again(
    dataset: Dataset, questions: Mapping[str, Question], recorded: bool
) -> Iterator[CheckedRow]:
    for row in dataset:
        if recorded and row.recorded is None:
            raise InputError("These rows were loaded without `recorded=True`. Load them again.")
        if row.own_question or row.questions is questions or not questions:
            yield row
            continue
        for name, question in questions.items():
            if name not in row.questions or row.questions[name].labels != question.labels:
                raise InputError(f"These rows were loaded for other labels than those of {name!r}.")
        gold = {name: position for name, position in row.gold.items() if name in questions}
        yield replace(row, questions=questions, gold=gold)
