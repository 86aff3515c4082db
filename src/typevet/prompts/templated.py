"""Formats that fill an option block and a context template."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from string import Formatter

from typevet.prompts.prompt import Case, Message, Prompt
from typevet.prompts.text_parts import TextParts, placeholders
from typevet.questions.media import ImageInput
from typevet.questions.types import Content, Noul, Question, Score


@dataclass(frozen=True)
class TemplatedFormat:
    name: str
    controls: tuple[str, ...]
    option_block: str
    context_template: str
    answer_rule: str
    description_lead: str
    noul_options: Mapping[str, str]
    """What `true` and `false` are called, in the order shown."""
    write_content: Callable[[Content], str]
    write_label: Callable[[str], str] = str

    @property
    def max_options(self) -> int:
        return len(self.controls)

    @property
    def default_parts(self) -> Mapping[str, str]:
        return {
            "option_block": self.option_block,
            "context_template": self.context_template,
            "framing_preamble": "",
        }

    def natural_order(self, question: Question) -> tuple[int, ...]:
        if isinstance(question, Noul):
            return tuple(question.labels.index(label) for label in self.noul_options)
        return tuple(range(len(question.labels)))

    def layout(
        self, name: str, questions: Mapping[str, Question], parts: TextParts, shown: Sequence[int]
    ) -> "TemplatedLayout":
        block = self.field_block(name, questions[name], parts, shown)
        around = ["", ""]
        side = 0
        for literal, field, _, _ in Formatter().parse(
            parts.context_template or self.context_template
        ):
            around[side] += literal + (block if field == "field_block" else "")
            side += field == "context"
        system = (Message("system", (parts.framing_preamble,)),) if parts.framing_preamble else ()
        controls = self.controls[: len(shown)]
        return TemplatedLayout(system, around[0], around[1], controls, self.write_content)

    def field_block(
        self, name: str, question: Question, parts: TextParts, shown: Sequence[int]
    ) -> str:
        options = self._options(question)
        values = {
            "name": name,
            "question": self.write_content(question.instructions or ""),
            "answer_rule": self.answer_rule,
        }
        lines: list[str] = []
        for line in (parts.option_block or self.option_block).split("\n"):
            if "control" not in placeholders(line):
                lines.append(line.format_map(values))
                continue
            for control, position in zip(self.controls, shown, strict=False):
                label, description = options[position]
                lead = self.description_lead if description else ""
                lines.append(
                    line.format(control=control, label=label, description=lead + description)
                )
        return "\n".join(lines)

    def _options(self, question: Question) -> list[tuple[str, str]]:
        descriptions = [self.write_content(text or "") for text in question.descriptions]
        if isinstance(question, Score):
            levels = zip(question.names or descriptions, descriptions, strict=True)
            return [(name, "" if text == name else text) for name, text in levels]
        if isinstance(question, Noul):
            labels = [self.noul_options[label] for label in question.labels]
        else:
            labels = [self.write_label(label) for label in question.labels]
        return list(zip(labels, descriptions, strict=True))


@dataclass(frozen=True, slots=True)
class TemplatedLayout:
    system: tuple[Message, ...]
    before: str
    after: str
    controls: tuple[str, ...]
    write_content: Callable[[Content], str]

    def prompt(self, case: Case) -> Prompt:
        state, media = case.state, case.media
        if case.messages:
            state = [{"role": turn.role, "content": _words(turn)} for turn in case.messages]
            media += Prompt(case.messages, ()).media
        context = self.write_content(state)
        parts: tuple[str | ImageInput, ...] = (self.before + context + self.after,)
        if media:
            parts = (*filter(None, [self.before]), *media, f"\n{context}{self.after}")
        return Prompt((*self.system, Message("user", parts)), self.controls, state=context)

    def distribution(self, control_probabilities: tuple[float, ...]) -> tuple[float, ...]:
        return control_probabilities


def _words(turn: Message) -> str:
    return "".join(part for part in turn.parts if isinstance(part, str))
