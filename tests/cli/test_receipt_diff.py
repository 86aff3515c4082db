import json
import os
import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from tests.receipts.gate.builders import NOUL, draw, noul, recorded, rows_of, undecided
from typevet.receipts.gate.diffing import diff_receipts
from typevet.workflows.judging import judge_rows

GOLD, YES = draw(120)
DIFF = ("receipt", "diff", "base.json", "new.json")
ODD_TEXTS = [
    "<script>alert(1)</script>",
    "a|b\\|c`d`",
    "[red]x[/red] ![i](u) *e* _u_ ~~s~~ $m$ &amp; ]]> <!--",
    "\x1b[2J\x07\x9b\u202e\uffff",
    "one\n::error::two\r\n# three\u2028",
    "@team #12 :tada: www.example.com",
]


def save(base, new):
    base.save("base.json")
    new.save("new.json")


def pair_for(verdict):
    if verdict == "inconclusive":
        return undecided()
    rows = {
        "pass": rows_of(GOLD, YES),
        "regressed": rows_of(GOLD, 1 - YES),
        "incomplete": rows_of(GOLD, YES)[1:],
        "incomparable": rows_of(1 - GOLD, YES),
    }[verdict]
    return noul(GOLD, YES), recorded(rows)


@pytest.mark.parametrize(
    ("verdict", "code", "failures", "errors"),
    [
        ("pass", 0, 0, 0),
        ("regressed", 1, 2, 0),
        ("inconclusive", 3, 0, 1),
        ("incomplete", 3, 0, 1),
        ("incomparable", 2, 0, 1),
    ],
)
def test_every_output_agrees_with_the_exit_code(cli, verdict, code, failures, errors):
    save(*pair_for(verdict))
    diff = diff_receipts("base.json", "new.json")
    text = cli(*DIFF, "--markdown", "out/gate.md", "--junit", "out/gate.xml")
    assert (text.code, text.out.splitlines()[-1]) == (code, diff.summary)
    assert diff.summary.startswith(verdict.capitalize())

    printed = {name: cli(*DIFF, "--format", name) for name in ("markdown", "junit", "json")}
    assert {run.code for run in printed.values()} == {code}
    assert printed["markdown"].out == Path("out/gate.md").read_text() == diff.to_markdown()
    assert printed["junit"].out == Path("out/gate.xml").read_text() == diff.to_junit()
    assert printed["json"].out == cli(*DIFF, "--json").out == diff.to_json()
    assert printed["markdown"].out.startswith(f"## typevet gate: {verdict}\n")
    suite = ElementTree.fromstring(printed["junit"].out).find("testsuite")
    assert (int(suite.get("failures")), int(suite.get("errors"))) == (failures, errors)
    document = json.loads(printed["json"].out)
    assert (document["verdict"], document["exit_code"]) == (verdict, code)
    assert document["passed"] is (code == 0)


def test_the_terminal_shows_the_wording_the_figures_and_the_flips(cli):
    reworded = NOUL | {"instructions": "Is this text spam?"}
    save(noul([1] * 100, [0.9] * 100), noul([1] * 100, [0.1] * 20 + [0.9] * 80, reworded))
    out = cli(*DIFF, "--flips", 3).out
    assert "instructions: Is this [-message-]{+text+} spam?" in out
    assert re.search(r"brier +0.0100 +0.1700 +\+0.1600 +\+0.09\d+ to \+0.23\d+", out)
    assert "Flipped 20 rows: 20 broke." in out
    assert len(re.findall(r"broke +r\d+ +true +true 0.90 +false 0.90", out)) == 3
    assert max(map(len, re.findall(r"^    .*", out, re.MULTILINE))) <= 80
    assert len(json.loads(cli(*DIFF, "--json").out)["questions"]["spam"]["flips"]) == 20


def test_flags_beat_the_config_that_is_found(cli):
    save(*undecided())
    Path("typevet.toml").write_text("[gate]\naccept_inconclusive = true\nfloors.accuracy = 0.95\n")
    found = cli(*DIFF)
    assert (found.code, found.err.strip()) == (1, "Using typevet.toml")
    accepted = cli(*DIFF, "--floor", "accuracy=0.8", "--format", "junit")
    assert (accepted.code, ElementTree.fromstring(accepted.out).get("skipped")) == (0, "1")
    strict = (*DIFF, "--floor", "spam.accuracy=0.8", "--no-accept-inconclusive")
    assert [cli(*strict, *more).code for more in ([], ["--margin", "0.2"])] == [3, 0]
    Path("other.toml").write_text("[gate.margins]\nspam.brier = 0.2\n")
    assert cli(*DIFF, "-c", "other.toml").code == 0


@pytest.mark.parametrize(
    ("more", "words"),
    [
        (["--floor", "0.9"], "METRIC=NUMBER"),
        (["--margin", "brier=lots"], "METRIC=NUMBER"),
        (["--margin", "brier=inf"], "must be a number"),
        (["--junit", "base.json"], "would replace"),
        (["--junit", "same", "--markdown", "same"], "would replace"),
        (["--json", "--format", "junit"], "Choose"),
        (["-c", "absent.toml"], "Cannot read"),
    ],
)
def test_bad_usage_exits_2_and_harms_nothing(cli, more, words):
    save(*undecided())
    before = Path("base.json").read_bytes()
    run = cli(*DIFF, *more)
    assert (run.code, run.out, Path("base.json").read_bytes()) == (2, "", before)
    assert words in run.err


@pytest.mark.parametrize("content", [None, "", "{}", '{"schema": 1, "rows": ['])
def test_what_is_not_a_receipt_exits_2(cli, content):
    noul(GOLD, YES).save("base.json")
    if content is not None:
        Path("new.json").write_text(content)
    run = cli(*DIFF)
    assert (run.code, "new.json" in run.err) == (2, True)


class Page(HTMLParser):
    def __init__(self, markdown):
        super().__init__()
        self.tags, self.text, self.outside_code, self._in_code = [], "", "", False
        self.feed(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self._in_code |= tag == "code"

    def handle_endtag(self, tag):
        self._in_code &= tag != "code"

    def handle_data(self, data):
        self.text += data
        self.outside_code += "" if self._in_code else data


@pytest.mark.parametrize("odd", ODD_TEXTS)
def test_users_text_stays_text_everywhere(cli, monkeypatch, odd):
    monkeypatch.setenv("COLUMNS", "400")
    odd = f"x{odd}x"

    def receipt(shares, instructions, model):
        question = {"type": "choice", "instructions": instructions, "criteria": [odd, "plain"]}
        rows = [{"record_id": f"{odd}{n}", "gold": odd, "probabilities": shares} for n in range(9)]
        return judge_rows(rows, {"questions": {odd: question}}, backend="recorded", model=model)

    save(receipt([0.9, 0.1], "Say", "plain"), receipt([0.1, 0.9], f"Say {odd}", odd))
    run = cli(*DIFF, "--markdown", "gate.md", "--junit", "gate.xml")
    spelt = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in odd)
    places = 9 * 3 + 5  # each flip's id, gold and label; two changes, the wording, two titles
    assert (run.code, run.out.count(spelt)) == (1, places)
    assert run.out.replace("\n", "").isprintable()

    page = Page(Path("gate.md").read_text())
    ours = {"h2", "h3", "p", "ul", "li", "table", "thead", "tbody", "tr", "th", "td", "ins", "code"}
    assert set(page.tags) <= ours
    assert (page.text.count(spelt), page.tags.count("td")) == (places, 5 * (6 + 9))
    assert not re.search(r"@team|#12|:tada|www", page.outside_code)

    tree = ElementTree.parse("gate.xml")
    assert tree.find("testsuite/testcase").get("classname") == f"typevet.gate.{spelt}"
    assert tree.find("testsuite/system-out").text.count(spelt) == places
    flip = json.loads(cli(*DIFF, "--json").out)["questions"][odd]["flips"][0]
    assert (flip["record_id"], flip["gold"]) == (f"{odd}0", odd)


def test_a_diff_loads_no_model_network_or_heavy_library():
    save(noul(GOLD, YES), noul(GOLD, YES, NOUL | {"instructions": "垃圾?", "threshold": 0.5}))
    command = [sys.executable, "-X", "importtime", "-m", "typevet", *DIFF]
    narrow = os.environ | {"PYTHONIOENCODING": "cp1252"}
    run = subprocess.run(command, capture_output=True, text=True, env=narrow)
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert (run.returncode, "numpy" in loaded) == (0, True)
    assert loaded.isdisjoint({"httpx", "ctranslate2", "pandas", "sklearn", "scipy", "torch"})
