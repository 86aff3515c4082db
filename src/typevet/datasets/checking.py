"""One record of a file, checked against the questions and reduced to what a row needs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from typevet.datasets.cells import as_text, folded, unpacked
from typevet.datasets.gold import LabelReader
from typevet.datasets.images import image_references, read_image
from typevet.datasets.leaks import LeakWatch
from typevet.datasets.options import Columns
from typevet.datasets.problems import RowProblem, listing
from typevet.datasets.recorded import read_distribution
from typevet.datasets.roles import Roles, RoleWatch, assign_roles, candidates, cure
from typevet.datasets.states import read_state, state_digests, text_digest
from typevet.errors import InputError
from typevet.questions.types import Content, Question, parse_question

type Record = Mapping[str, Any]

_QUESTIONS_REMEMBERED = 512


@dataclass(slots=True)
class Asked:
    """The config's questions or a row's own, with a reader for the labels of each."""

    questions: Mapping[str, Question]
    readers: Mapping[str, LabelReader]
    digest: str = ""
    """Set for a row's own question."""


class RecordReader:
    def __init__(
        self, questions: Mapping[str, Question], columns: Columns, recorded: bool, folder: Path
    ) -> None:
        self._columns, self._recorded, self._folder = columns, recorded, folder
        self.shared = self._ask(questions)
        self.header: dict[str, None] = {}
        self._own: dict[str, Asked] = {}
        self._gold_names: set[str] = set()
        self._role_watch = RoleWatch()
        self.leaks = {
            name: LeakWatch(name, len(question.labels), columns.trusted)
            for name, question in questions.items()
        }
        self.roles_for = lru_cache(maxsize=256)(self._assign_roles)

    def _ask(self, questions: Mapping[str, Question], digest: str = "") -> Asked:
        readers = {name: LabelReader(name, q, self._columns) for name, q in questions.items()}
        return Asked(questions, readers, digest)

    def _assign_roles(self, present: tuple[str, ...]) -> Roles:
        self.header.update(dict.fromkeys(present))
        roles = assign_roles(present, self._columns, list(self.shared.questions), self._recorded)
        self._role_watch.see(present, roles)
        return roles

    def asked(self, record: Record, roles: Roles) -> Asked:
        given = unpacked(record[roles.question]) if roles.question else None
        if given is None or isinstance(given, str | int | float):
            if isinstance(given, str):
                self._check_plain_question(given.strip(), roles)
            if not self.shared.questions:
                raise RowProblem(
                    "there is no question. Draft a config with `typevet init`, or name one with -c."
                )
            return self.shared
        key = repr(given)
        if key not in self._own:
            if isinstance(given, Mapping):  # Parquet gives every row all the keys of any row
                given = {name: value for name, value in given.items() if value is not None}
            try:
                question = parse_question(given)
            except InputError as error:
                raise RowProblem(str(error)) from None
            if len(self._own) >= _QUESTIONS_REMEMBERED:
                self._own.clear()
            digest = state_digests(read_state(question.model_dump(exclude_none=True)))[0]
            self._own[key] = self._ask({question.type: question}, digest)
        return self._own[key]

    def _check_plain_question(self, text: str, roles: Roles) -> None:
        if text.startswith("{"):
            raise RowProblem(f"the cell {roles.question!r} is not valid JSON.")
        guessed = roles.state and not self._columns.state
        if guessed and text and text not in self.shared.questions:
            raise RowProblem(
                f"{roles.question!r} holds plain text, which the judge would not see. Name the "
                f"columns to judge with {cure('state')}; a row's own question is an object."
            )

    def content(self, record: Record, roles: Roles, record_id: str) -> tuple[Any, ...]:
        """The state, its two digests and the references to its images."""
        state: Content = ""
        if len(self._columns.state) > 1:
            state = self._joined(record, roles)
        elif roles.state:
            state = read_state(record[roles.state[0]])
        if roles.media and (media := image_references(record[roles.media], self._folder)):
            images = "".join(f"\0{read_image(image).sha256}" for image in media)
            return state, *state_digests(state, images), media
        if state:
            return state, *state_digests(state), ()
        if self._recorded and record_id:
            digest = text_digest(f"\0id:{record_id}")
            return "", digest, digest, ()
        if roles.state:
            raise RowProblem(
                f"the state ({listing(roles.state)}) is empty. Fill or remove the row."
            )
        scored = not self._recorded and candidates("probability", record)
        raise RowProblem(
            f"none of {listing(record)} is known as the state{' or the id' * self._recorded}. "
            f"Name it with {cure('state')}, or run `typevet init`."
            + " To measure these probabilities, pass --backend recorded."
            * bool(scored)
        )

    def _joined(self, record: Record, roles: Roles) -> Content:
        """Named as the user chose them, so that a header in capitals asks the same thing."""
        cells = {folded(column): record[column] for column in roles.state}
        state = {name: read_state(cells.get(folded(name))) for name in self._columns.state}
        return state if any(state.values()) else ""

    def gold(self, record: Record, roles: Roles, asked: Asked) -> dict[str, int]:
        if roles.gold:
            value = record[roles.gold]
            if (type(value) is str and value[:1] != "{") or type(value) is int:
                given = None
            else:
                given = unpacked(value)
            if not isinstance(given, Mapping):
                if len(asked.readers) > 1 and as_text(value):
                    raise RowProblem(
                        f"one gold for {len(asked.readers)} questions. Give a mapping by question "
                        "name, or a column for each as `gold = { NAME = COLUMN }` under [columns]."
                    )
                for name, reader in asked.readers.items():
                    position = reader.read(value)
                    return {} if position is None else {name: position}
        else:
            given = {name: record[column] for name, column in roles.gold_by_question.items()}
        assert isinstance(given, Mapping)
        if asked is self.shared and len(self._gold_names) < _QUESTIONS_REMEMBERED:
            self._gold_names.update(given)
        positions = {name: reader.read(given.get(name)) for name, reader in asked.readers.items()}
        return {name: position for name, position in positions.items() if position is not None}

    def probabilities(
        self, record: Record, roles: Roles, asked: Asked
    ) -> dict[str, tuple[float, ...]]:
        if roles.probability is None:
            return {
                name: read_distribution(_own_columns(record, reader), reader)
                for name, reader in asked.readers.items()
            }
        value = record[roles.probability]
        if type(value) is str and value[:2] == "0." and value[2:].isdecimal():
            value = float(value)  # as tables hold nearly all of them
        if type(value) is not float:
            value = unpacked(value)
            if isinstance(value, Mapping) and _is_by_question(value, asked):
                return {
                    name: read_distribution(value[name], r) for name, r in asked.readers.items()
                }
        if len(asked.readers) > 1:
            raise RowProblem(f"give the probabilities by question: {listing(asked.readers)}.")
        return {name: read_distribution(value, reader) for name, reader in asked.readers.items()}

    def doubts(self) -> Iterator[str]:
        """What only shows once the whole file is read."""
        yield from self._role_watch.doubts()
        for reader in self.shared.readers.values():
            yield from reader.doubts()
        for watch in self.leaks.values():
            yield from watch.doubts()
        unknown = sorted(map(str, self._gold_names - self.shared.questions.keys()))
        unlabelled = [name for name in self.shared.questions if name not in self._gold_names]
        if unknown and unlabelled:
            yield f"gold is given for {listing(unknown)}, and never for {listing(unlabelled)}."
        elif unknown:
            names = {folded(name): name for name in self.shared.questions}
            for key in unknown:
                if name := names.get(folded(key)):
                    yield f"some gold is given for {key!r}, but the question is called {name!r}."


def probability_column(name: str, label: str | None = None) -> str:
    """What predictions call it, so that they can be read back as recorded rows."""
    return f"{name}_probability" if label is None else f"{name}_probability_{label}"


def _own_columns(record: Record, reader: LabelReader) -> Any:
    if (column := probability_column(reader.name)) in record:
        return record[column]
    columns = [probability_column(reader.name, label) for label in reader.question.labels]
    if not all(column in record for column in columns):
        raise RowProblem(
            f"the recorded backend needs `probability` or `probabilities`, and the row has "
            f"{listing(record)}. Name another column with {cure('probability')}."
        )
    return [record[column] for column in columns]


def _is_by_question(value: Mapping[str, Any], asked: Asked) -> bool:
    # A Choice called "spam" may also have the label "spam".
    return all(
        name in value and (name not in question.labels or not isinstance(value[name], int | float))
        for name, question in asked.questions.items()
    )
