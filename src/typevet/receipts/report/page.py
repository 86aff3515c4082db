"""What `typevet receipt report` writes."""

import hashlib
import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import orjson
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from typevet.config.reading import ConfigLike, load_config
from typevet.datasets.loading import RowsLike
from typevet.errors import InputError, TypevetError
from typevet.receipts.findings import Finding
from typevet.receipts.gate.words import counted
from typevet.receipts.model import Receipt
from typevet.receipts.report.baseline import FEWEST_ROWS, fit_baseline
from typevet.receipts.report.comparing import Gap, gap_between, loss_name, ranking_finding
from typevet.receipts.report.plots import Plotter
from typevet.receipts.report.section import Data, Section
from typevet.receipts.report.texts import load_texts
from typevet.receipts.verify import verify

# Controls, lone surrogates and direction overrides, which would hide or reorder what is shown.
_UNSHOWABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")


class EditedReceiptError(TypevetError):
    """A page would lend its figures a credit that they no longer have."""

    exit_code = 1


@dataclass(frozen=True)
class Comparison:
    """The receipts that have a question, each against the first."""

    sections: list[Section]
    gaps: dict[str, Gap | None]
    finding: Finding


def report_html(
    receipts: Receipt | Sequence[Receipt] | Mapping[str, Receipt],
    rows: RowsLike | None = None,
    config: ConfigLike | None = None,
) -> str:
    """One page that loads nothing else. A mapping gives each receipt its title.

    With `rows`, the page holds row text and a baseline. `config` says how to read their columns.
    """
    titled = _titled(receipts)
    for title, receipt in titled.items():
        if verify(receipt):
            raise EditedReceiptError(
                f"{title} was edited or damaged. `typevet receipt verify` says where."
            )
    data = None
    if rows is not None:
        config = load_config(config, Path(rows) if isinstance(rows, str | Path) else None)
        texts = load_texts(rows, config, list(titled.values()))
        data = Data(texts, cache(partial(fit_baseline, texts)))
    plotter = Plotter()
    sections = [
        Section(title, receipt, name, plotter, data)
        for title, receipt in titled.items()
        for name in receipt.tables
    ]
    names = list(dict.fromkeys(section.name for section in sections))
    alike = ([section for section in sections if section.name == name] for name in names)
    script = _asset("search.js")
    page = _environment().get_template("page.html")
    return page.render(
        names=names,
        sections=sections,
        several=len(titled) > 1,
        comparisons=[_compared(group) for group in alike if len(group) > 1],
        has_data=data is not None,
        style=_asset("style.css"),
        script=script,
        script_digest=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _titled(receipts: Receipt | Sequence[Receipt] | Mapping[str, Receipt]) -> dict[str, Receipt]:
    if isinstance(receipts, Receipt):
        return {"The receipt": receipts}
    if not receipts:
        raise InputError("Give at least one receipt.")
    if isinstance(receipts, Mapping):
        return dict(receipts)
    return {f"Receipt {number}": receipt for number, receipt in enumerate(receipts, start=1)}


def _compared(sections: list[Section]) -> Comparison:
    first, *others = sections
    gaps = {other.title: gap_between(other.answers, first.answers, len(others)) for other in others}
    finding = ranking_finding(gaps, first.title, first.answers.kind)
    if failing := [section.title for section in sections if section.block["errors"]]:
        evidence = f"Some rows could not be judged in {', '.join(failing)}. {finding.evidence}"
        finding = Finding("unsure", "These receipts cannot be ranked.", evidence)
    return Comparison(sections, gaps, finding)


def _asset(name: str) -> Markup:
    return Markup((files(__package__) / "templates" / name).read_text(encoding="utf-8"))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "figure": lambda value: "n/a" if value is None else f"{value:z.3f}",
        "percent": lambda value, digits=0: "n/a" if value is None else f"{value:.{digits}%}",
        "number": "{:,}".format,
        "counted": counted,
    }
    environment.globals |= {"loss_name": loss_name, "fewest_rows": FEWEST_ROWS, "zip": zip}
    return environment


def _shown(value: Any) -> Any:
    if isinstance(value, dict | list):
        value = orjson.dumps(value).decode()
    if type(value) is not str:
        return value
    return _UNSHOWABLE.sub(lambda found: ascii(found[0])[1:-1], value)
