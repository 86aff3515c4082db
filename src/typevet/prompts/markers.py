"""Strings that mean something to a model, and so must not appear in a template or act in a row."""

import re

MEDIA_MARKER = "<__media__>"
BREAK = "\u200b"
"""A zero-width space, which keeps a tokenizer from reading the text around it as one token."""

TURN_MARKERS = (
    "<|im_start|>",
    "<|im_end|>",
    "<start_of_turn>",
    "<end_of_turn>",
    "<|turn>",
    "<turn|>",
    "<|channel>",
    "<channel|>",
    "<|think|>",
    "<|tool_response>",
)

_GOLD_REFERENCES = (
    "correct answer",
    "correct label",
    "right answer",
    "gold answer",
    "gold label",
    "ground truth",
    "expected answer",
    "expected label",
    "answer key",
)

_TOKEN_START = re.compile(
    r"<(?=[|｜][^\s<>]+>|[^\s<>]+[|｜]>|__media|/?(?:s|bos|eos|pad|unk|mask|think|tool_\w+|image\w*"
    r"|audio\w*|\w+_img|\w*_image|(?:start|end)_of_\w+|extra_id_\d+|unused\d+|row_\d+_col_\d+"
    r"|global-img|repo_name|reponame|file_sep|filename|gh_stars|issue_\w+|jupyter_\w+"
    r"|empty_output|</?SYS>)>)"
    r"|\[(?=/?(?:INST|SYSTEM_PROMPT|AVAILABLE_TOOLS|TOOL_\w+|THINK|IMG\w*|gMASK)\])"
)


def gold_reference_markers() -> tuple[str, ...]:
    """Phrases that tell a judge that it can see the label. They match in any case."""
    return _GOLD_REFERENCES


def defuse(text: str) -> str:
    """Break what looks like a special token with a zero-width space.

    For text that a server will tokenize its own way. A backend that has the tokenizer
    encodes the text without special tokens instead.
    """
    return _TOKEN_START.sub("\\g<0>" + BREAK, text)
