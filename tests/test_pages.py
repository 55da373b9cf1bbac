"""The served page and the report, in a real browser."""

import json
import shutil

import pytest
import tiny

pytestmark = pytest.mark.reference

SCRIPT = "<script>document.title = 'ran'</script>"
CONTEXT = (
    f"\U0001f389\U0001f389 {SCRIPT} The tower was designed by Marta Lindqvist in 1887."
)


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.requested, faults = [], []
        page.on("request", lambda request: page.requested.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        yield page
        assert not faults


def drop(page, name, content):
    transfer = page.evaluate_handle(
        """([name, bytes]) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([new Uint8Array(bytes)], name));
            return transfer;
        }""",
        [name, list(content)],
    )
    page.dispatch_event("#context", "drop", {"dataTransfer": transfer})


def test_the_page_highlights_the_answer_and_keeps_text_as_text(page):
    with tiny.served() as address:
        page.goto(address)
        drop(page, f"{SCRIPT}.pdf", b"%PDF-1.7")
        page.get_by_text(f"{SCRIPT}.pdf is not UTF-8").wait_for()
        drop(page, "note.txt", CONTEXT.encode("utf-16"))
        page.locator("#status:empty").wait_for(state="attached")
        page.fill("#question", "Who designed the tower?")
        page.click("button")
        assert page.inner_text("mark") == "Marta Lindqvist"
        assert page.inner_text("#passage") == CONTEXT
    assert page.title() == "albert_qa"
    assert all(url.startswith(address) for url in page.requested)


def test_the_report_highlights_both_answers_and_keeps_text_as_text(
    page, tmp_path, command
):
    record = {
        "id": SCRIPT,
        "question": SCRIPT,
        "answers": [{"text": "Marta Lindqvist"}],
    }
    data = tiny.squad_file(tmp_path / "<script>.json", CONTEXT, record)
    start = CONTEXT.index("1887")
    row = {
        "id": SCRIPT,
        "text": "1887",
        "start": start,
        "end": start + 4,
        "confidence": 0.9,
    }
    (details := tmp_path / "<img src=x>.jsonl").write_text(json.dumps(row))
    command("evaluate", data, "--predictions", details, "--report", tmp_path / "r.html")
    page.goto(address := (tmp_path / "r.html").as_uri())
    assert page.inner_text("h1") == page.title() == "<img src=x>.jsonl on <script>.json"
    assert page.inner_text("article b") == SCRIPT
    assert page.inner_text("article .given") == "1887"
    assert page.inner_text("article .gold") == "Marta Lindqvist"
    assert page.locator("script").count() == 0
    assert page.evaluate("document.images[0].naturalWidth") > 0
    assert page.requested == [address]
