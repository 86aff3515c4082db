import random
import re
from html import unescape
from pathlib import Path

import numpy as np
import pytest

from tests.evolving import evolve
from tests.judged import (
    CONFIG,
    SPAM,
    eventful_receipt,
    recorded_receipt,
    recorded_rows,
    write_config,
    write_rows,
)
from tests.reported import searched_receipt, worded_rows
from typevet.errors import InputError
from typevet.receipts.report.comparing import Gap, ranking_finding
from typevet.receipts.report.curves import Answers, reliability_curve, risk_curve
from typevet.receipts.report.page import report_html


def words(page):
    """What a reader sees, on one line."""
    page = re.sub(r"(?s)<(style|script|svg)\b.*?</\1>", "", page)
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", page)).split())


def listed(page, title):
    card = page.split(f"<h2>{title}</h2>")[1].split("</section>")[0]
    return re.findall(r'class="id"><bdi>(.*?)</bdi>', card)


def answers(rows):
    receipt = recorded_receipt(rows)
    return Answers.counted(receipt.tables["spam"], receipt.questions["spam"])


def test_the_page_has_the_receipts_figures_and_none_of_its_text():
    rows = recorded_rows(200)
    receipt = recorded_receipt(rows, slices=["lang"])
    page, block = report_html(receipt), receipt.metrics["spam"]
    assert page == report_html(receipt)
    assert "private message" not in page
    shown = words(page)
    assert "The judge beats guessing." in shown
    assert f"Brier {block['brier']:.3f} {block['intervals']['brier'][0]:.3f} to" in shown
    german = block["slices"]["lang"]["de"]
    assert f"de {german['rows']} {german['accuracy']:.3f}" in shown
    cells = [
        sum((r["label"], r["probability"] >= 0.5) == (gold, said) for r in rows)
        for gold in (0, 1)
        for said in (False, True)
    ]
    assert "false true false {} {} true {} {}".format(*cells) in shown


def test_the_band_holds_a_calibrated_judge_and_not_a_biased_one():
    curves = [reliability_curve(answers(recorded_rows(300, seed))) for seed in range(20)]
    assert 0 < sum(len(curve.outside) for curve in curves) <= 0.07 * 200
    biased = reliability_curve(answers(recorded_rows(1000, stated=lambda truth: truth**3)))
    assert len(biased.outside) >= 5


def test_copies_do_not_narrow_the_band():
    rows = recorded_rows(100)
    copies = [row | {"id": f"{row['id']}-{n}"} for row in rows for n in range(5)]
    once, five_times = (reliability_curve(answers(some)) for some in (rows, copies))
    assert five_times.high - five_times.low == pytest.approx(once.high - once.low, abs=0.05)


def test_rows_of_equal_confidence_are_answered_together():
    stated = [(0.875, 1), (0.125, 0), (0.75, 1), (0.75, 0), (0.25, 1)]
    curve = risk_curve(
        answers([{"id": n, "probability": p, "label": g} for n, (p, g) in enumerate(stated)])
    )
    assert np.array([curve.coverage, curve.risk]).tolist() == [[0.4, 1], [0, 0.4]]
    assert (curve.at_level(0.9), curve.at_level(0.875)) == (None, 0)


def test_failed_rows_are_the_verdict_and_every_kind_of_question_draws():
    page = report_html(eventful_receipt())
    assert re.findall("<h1.*?>(.*?)<", page) == ["1 row could not be judged."] * 4
    assert page.count('aria-label="Reliability diagram"') == 4
    assert "2 glad" in words(page)


@pytest.mark.parametrize("rows", [[{"text": "a", "probability": 1.0}], recorded_rows(1)])
def test_one_row_makes_a_page(rows):
    shown = words(report_html(recorded_receipt(rows), rows))
    assert "There are no figures." in shown or "Too few rows to tell." in shown


def test_many_labels_become_a_list_of_mix_ups():
    labels = [f"l{n}" for n in range(20)]
    config = {"questions": {"q": {"type": "choice", "criteria": labels}}}
    rows = [{"id": n, "label": labels[n % 20], "probabilities": {"l3": 1}} for n in range(41)]
    assert "Gold Answer Rows l0 l3 3 of 3" in words(report_html(recorded_receipt(rows, config)))


def test_receipts_are_ranked_only_on_rows_that_they_share():
    good = recorded_receipt(recorded_rows(200))
    flat = recorded_receipt(recorded_rows(200, stated=lambda truth: 0.5)[::-1])
    others = recorded_receipt([row | {"text": f"{row['text']}!"} for row in recorded_rows(200)])
    gap = good.metrics["spam"]["brier"] - 0.25
    shown = words(report_html({"flat": flat, "good": good}))
    assert f"good beats flat. Its Brier differs by {gap:.3f}" in shown
    assert "good is the best." in words(report_html({"good": good, "flat": flat}))
    assert "None is shown to beat Receipt 1." in words(report_html([good, good]))
    assert "These receipts share no rows." in words(report_html([good, others]))


def test_an_evolution_shows_its_lineage_and_the_search():
    page = report_html(searched_receipt())
    assert "The evolved wording is better." in words(page)
    assert "Of 3 proposals, 1 won, 1 lost and 1 was rejected unscored (1 too long)." in words(page)
    assert "Is it <del>spam</del><ins>an advert</ins>?" in page
    assert 'aria-label="Reward against rows judged"' in page


def test_a_real_search_marks_its_winner_and_shows_both_views():
    receipt = evolve().receipt
    page = report_html(receipt)
    winners = sum(entry["fate"] == "accepted" for entry in receipt["history"])
    assert page.count('class="badge"') == winners + 1 > 1
    assert len(re.findall(r'<li class="good">\s*<span class="badge"', page)) == 1
    calibrated = receipt["views"]["calibrated"]["held_out"]["evolved"]
    assert f"Evolved, calibrated {calibrated['accuracy']:.3f}" in words(page)


def test_planted_wrong_labels_are_found_and_a_baseline_that_wins_says_so():
    rows = worded_rows(400)
    planted = {row["id"] for row in rows[::40]}
    rows = [row | {"label": 1 - row["label"]} if row["id"] in planted else row for row in rows]
    page = report_html(recorded_receipt(rows), rows[::-1])
    assert set(listed(page, "Likely wrong labels")) == planted
    assert "You may not need a language model here." in words(page)
    wrong = [row for row in rows if (row["probability"] >= 0.5) != row["label"]]
    wrong.sort(key=lambda row: -abs(row["probability"] - row["label"]))
    assert listed(page, "Worst rows") == [row["id"] for row in wrong]


def test_a_weak_judge_accuses_no_label_but_duplicates_still_do():
    draw = random.Random(0)
    rows = [row | {"probability": draw.choice([0.001, 0.999])} for row in recorded_rows(200)]
    rows += [rows[0] | {"id": "same"}, rows[0] | {"id": "odd", "label": 1 - rows[0]["label"]}]
    page = report_html(recorded_receipt(rows), rows)
    assert listed(page, "Likely wrong labels") == ["odd"]
    assert "You may not need" not in page


def test_the_baseline_gets_no_credit_for_copies_of_train_rows():
    rows = [
        r | {"split": "train" if n < 100 else "held_out"} for n, r in enumerate(recorded_rows(160))
    ]
    rows += [row | {"id": f"copy-{row['id']}", "split": "held_out"} for row in rows[:100]]
    shown = words(report_html(recorded_receipt(rows), rows))
    assert "The judge beats a word-counting baseline. On 60 rows outside train" in shown


def test_a_row_edited_since_is_not_shown_under_the_old_answer():
    rows = [row | {"probability": 1 - row["label"]} for row in recorded_rows(30)]
    receipt = recorded_receipt(rows)
    page = report_html(receipt, [rows[0] | {"text": "rewritten"}, *rows[1:]])
    assert "rewritten" not in page
    assert len(listed(page, "Worst rows")) == 29
    with pytest.raises(InputError, match="none of the rows"):
        report_html(receipt, [rows[0] | {"text": "rewritten"}])


def test_the_command_reads_the_data_only_when_asked(cli):
    write_rows(recorded_rows())
    write_config(CONFIG | {"data": "rows.jsonl"})
    recorded_receipt().save("first.json")
    recorded_receipt(config={"questions": {"spam": SPAM | {"threshold": 0.9}}}).save("next.json")
    assert cli("receipt", "report", "first.json", "next.json").code == 0
    assert "private message" not in Path("first.html").read_text()
    assert (
        cli("receipt", "report", "first.json", "--data", "rows.jsonl", "-o", "a/b.html").code == 0
    )
    assert "private message" in Path("a/b.html").read_text()


def test_the_command_refuses_an_edited_receipt_and_overwrites_no_other_file(cli):
    saved = recorded_receipt().save("r.json")
    config = write_config()
    typed = config.read_text()
    assert cli("receipt", "report", saved, "-o", config).code == 2
    assert config.read_text() == typed
    saved.write_text(saved.read_text().replace("Is it spam?", "Is it ham?"))
    assert cli("receipt", "report", saved).code == 1
    assert not Path("r.html").exists()


def test_a_proven_winner_is_not_hidden_by_a_luckier_one():
    gaps = {"lucky": Gap(-0.1, -0.3, 0.1, 20), "sure": Gap(-0.05, -0.07, -0.03, 900)}
    assert ranking_finding(gaps, "base", "noul").claim == "sure beats base."
