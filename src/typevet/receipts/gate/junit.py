"""A diff as JUnit XML: a test case for each check and each problem."""

from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from typevet.receipts.gate.outline import Block, Line, Table, outline
from typevet.receipts.gate.result import Diff, Verdict
from typevet.receipts.gate.words import one_line

_SUITE = "typevet.gate"
_TALLIES = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def junit(diff: Diff, flips: int) -> str:
    """Has a failure or an error exactly when the gate did not pass."""
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=_SUITE)
    for question, name, verdict, message in _cases(diff):
        place = f"{_SUITE}.{question}" if question else _SUITE
        case = SubElement(suite, "testcase", classname=one_line(place), name=name)
        if verdict == Verdict.PASS:
            SubElement(case, "system-out").text = one_line(message)
        elif diff.accepted:
            SubElement(case, "skipped", message=one_line(message))
        else:
            tag = "failure" if verdict == Verdict.REGRESSED else "error"
            outcome = SubElement(case, tag, type=verdict, message=one_line(message))
            outcome.text = one_line(message)
    lines = [diff.summary, *_plain(outline(diff, flips))]
    SubElement(suite, "system-out").text = "\n".join(map(one_line, lines))
    for element in (root, suite):
        element.set("tests", str(len(suite.findall("testcase"))))
        for key, tag in _TALLIES.items():
            element.set(key, str(len(suite.findall(f"testcase/{tag}"))))
    indent(root)
    # ASCII with character references reads the same however a shell re-encodes it.
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root).decode()}\n'


def _cases(diff: Diff) -> Iterator[tuple[str | None, str, Verdict, str]]:
    for problem in diff.problems:
        yield problem.question, problem.code.replace("_", " "), problem.verdict, problem.message
    for name, question in diff.questions.items():
        for check in question.checks:
            yield name, f"{check.metric} {check.rule}", check.verdict, check.message


def _plain(blocks: Iterable[Block]) -> Iterator[str]:
    for block in blocks:
        if isinstance(block, Table):
            yield from ("  ".join(row) for row in (block.columns, *block.rows))
        elif isinstance(block, Line):
            yield block.text + "".join(edit.marked for edit in block.edits)
        else:
            yield from ("", block.text)
