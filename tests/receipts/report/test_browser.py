import shutil
from pathlib import Path

import pytest

from tests.judged import SPAM, recorded_receipt
from tests.reported import searched_receipt, worded_rows
from typevet.receipts.report.page import report_html

pytestmark = pytest.mark.heavy

MARKUP = "</p></script><script>window.ran = 1</script><img src=x.png onerror='window.ran = 1'>"
SHORT = '"><script>window.ran = 1</script>'


def page_with_markup_everywhere():
    rows = [
        row | {"source": SHORT if at % 2 else "$x^$"} for at, row in enumerate(worded_rows(120))
    ]
    rows[0] |= {"id": SHORT, "text": MARKUP + "w" * 300, "label": 1, "probability": 0.0}
    spam = {"questions": {"spam": SPAM | {"instructions": MARKUP}}}
    labelled = [{"id": n, "label": SHORT, "probabilities": [0.4, 0.6]} for n in range(3)]
    choice = {"questions": {SHORT: {"type": "choice", "criteria": [SHORT, "other"]}}}
    judged = recorded_receipt(rows, spam, slices=["source"], model=SHORT)
    return (
        report_html({SHORT: judged, "evolved": searched_receipt(MARKUP)}, rows),
        report_html(recorded_receipt(labelled, choice)),
    )


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium")
    assert program, "Install Chromium: apt-get install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
def test_the_page_draws_alone_and_text_stays_text(browser, width, scheme):
    page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
    heard = []
    page.on("console", lambda message: heard.append(message.text))
    page.on("pageerror", lambda error: heard.append(error.message))
    page.on("request", lambda request: heard.append(request.url))
    with_rows, with_labels = page_with_markup_everywhere()

    for html, plots in ((with_labels, 2), (with_rows, 5)):
        path = Path(f"{plots}.html").resolve()
        path.write_text(html, encoding="utf-8")
        heard.clear()
        page.goto(path.as_uri(), wait_until="networkidle")
        assert heard == [path.as_uri()]
        assert page.evaluate("[window.ran, document.scripts.length, document.images.length]") == [
            None, 1, 0,
        ]  # fmt: skip
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert page.locator("svg.plot").count() == plots
        for plot in page.locator("svg.plot").all():
            assert plot.bounding_box()["height"] > 200
            assert accent_pixels(plot.screenshot()) > 30

    worst = page.locator(".searchable").first
    assert worst.locator("li .text").first.inner_text().startswith(MARKUP)
    assert worst.locator("li:visible").count() > 10
    worst.locator("input").fill("<SCRIPT> onerror")
    assert worst.locator("li:visible").count() == 1
    assert worst.locator("output").inner_text().startswith("1 of ")
    assert len(heard) == 1


def accent_pixels(png):
    """Of the blue or red that curves and points are drawn in."""
    import io

    import numpy as np
    from PIL import Image

    pixels = np.asarray(Image.open(io.BytesIO(png)).convert("RGB"), dtype=int)
    return int((np.ptp(pixels, axis=2) > 100).sum())
