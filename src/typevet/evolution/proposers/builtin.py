"""The proposers that need no second model."""

from typevet.evolution.proposers.cue_criteria import Contrast, DescribeAll
from typevet.evolution.proposers.cue_edits import CueEdit
from typevet.evolution.proposers.cue_question import CueQuestion
from typevet.evolution.proposers.lean import Lean
from typevet.evolution.proposers.plain_criteria import Clear, Restate
from typevet.evolution.proposers.protocol import Proposer
from typevet.evolution.proposers.rephrase import Reframe, Rephrase
from typevet.evolution.proposers.templates import TemplateVariant
from typevet.prompts.text_parts import TEXT_PART_NAMES


def builtin_proposers() -> list[Proposer]:
    """New for each run, since they remember what they have offered."""
    return [
        *(kind() for kind in (Clear, CueQuestion, DescribeAll, Contrast, Rephrase, Reframe)),
        *(CueEdit("add"), CueEdit("drop"), CueEdit("swap"), Restate(), Lean()),
        *map(TemplateVariant, TEXT_PART_NAMES),
    ]
