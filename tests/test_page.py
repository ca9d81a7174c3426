import base64
import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.browsing import HOSTILE, fits_a_phone, serving

pytest_plugins = ["tests.browser_fixtures"]

expect.set_options(timeout=60_000)

HAND_OVER = """([kind, name, content]) => {
  const data = new DataTransfer();
  data.items.add(new File([Uint8Array.from(atob(content), (char) => char.charCodeAt(0))], name));
  const options = { bubbles: true, cancelable: true, dataTransfer: data, clipboardData: data };
  document.querySelector("#drop").dispatchEvent(new (kind === "drop" ? DragEvent : ClipboardEvent)(kind, options));
}"""


@pytest.fixture(scope="module")
def url():
    with serving() as (url, _):
        yield url


def hand_over(page, kind, name, data):
    page.evaluate(HAND_OVER, [kind, name, base64.b64encode(data).decode()])


def resize_window(page, width):
    page.set_viewport_size({"width": width, "height": page.viewport_size["height"]})
    for _ in range(3):  # the viewer follows a frame after the browser has told it
        page.evaluate("() => new Promise(requestAnimationFrame)")


def posts(page):
    return sum(request.endswith("/view") for request in page.requests)


def test_drop_look_and_download(page, url, spliced, result):
    page.goto(url)
    hand_over(page, "drop", HOSTILE, spliced.read_bytes())
    expect(page.locator(".sentence:visible")).to_contain_text("pasted in. At this setting, about 2%")
    assert page.inner_text("#name") == HOSTILE and page.title() == "pyforensics"

    photo, outline = (page.locator(part).bounding_box() for part in (".photo", ".outlines:visible path"))
    scale = result.to_dict()["width"] / photo["width"]
    left, top = min(region.x for region in result.regions), min(region.y for region in result.regions)
    assert ((outline["x"] - photo["x"]) * scale, (outline["y"] - photo["y"]) * scale) == pytest.approx(
        (left, top), abs=8
    )

    views = []
    for layer in ("heatmap", *result.maps):
        page.select_option("[name=layer]", layer)
        views.append(page.locator(".viewport").screenshot())
    page.uncheck("[name=outlines]")
    assert len({*views, page.locator(".viewport").screenshot()}) == len(views) + 1

    page.focus("#rate")
    page.keyboard.press("End")
    expect(page.locator(".sentence:visible")).to_contain_text("about 10%")
    assert posts(page) == 1
    with page.expect_download() as download:
        page.click("#download")
    report = download.value.path().read_text()
    assert "about 10% of untouched" in report and "onerror='" not in report
    assert all(request.startswith((url, "data:", f"blob:{url}")) for request in page.requests)
    assert fits_a_phone(page)


def test_zoom_pan_and_boxes(page, url, spliced):
    width, height = Image.open(spliced).size
    page.goto(url)
    hand_over(page, "paste", "pasted.jpg", spliced.read_bytes())
    page.click("[name=select]")
    fitted = page.locator(".photo").bounding_box()
    page.mouse.move(fitted["x"] + fitted["width"] / 4, fitted["y"] + fitted["height"] / 4)
    page.mouse.down()
    page.mouse.move(fitted["x"] + fitted["width"] * 3 / 4, fitted["y"] + fitted["height"] * 3 / 4)
    page.mouse.up()
    expect(page.locator("pre").first).to_contain_text("--crop")
    box = re.search(r"--crop (\S+)", page.locator("pre").first.text_content())[1].split(",")
    assert list(map(int, box)) == pytest.approx([width / 4, height / 4, width / 2, height / 2], abs=2)
    assert page.locator(".mark.unassessed").is_visible()

    page.focus(".viewport")
    page.keyboard.press("1")
    resize_window(page, 1200)
    assert (
        page.locator(".photo").bounding_box()["width"]
        == width
        == page.locator(".photo").evaluate("p => p.naturalWidth")
    )
    for key in "+++":
        page.keyboard.press(key)
    before = page.locator(".photo").bounding_box()
    page.keyboard.press("ArrowRight")
    assert page.locator(".photo").bounding_box()["x"] < before["x"] and before["width"] > 3 * width
    page.press("[name=visible]", "Enter")
    expect(page.locator(".list tbody tr")).to_have_count(3)


def test_many_photos_and_a_bad_one(page, url, spliced, untouched, tmp_path):
    (tmp_path / "letter.jpg").write_text("%PDF-1.7")
    page.goto(url)
    page.set_input_files("#files", [tmp_path / "letter.jpg", untouched, spliced])
    verdicts = page.locator(".list td:nth-child(2)")
    expect(verdicts).to_have_text(["error", "no evidence", "spliced"])
    assert "PDF" in page.inner_text("#error") and page.locator("#activity").is_hidden()
    page.click("th [name=score]")
    assert verdicts.all_inner_texts() == ["spliced", "no evidence", "error"]
    page.locator(".list .file").nth(1).press("Enter")
    expect(page.locator(".verdict:visible")).to_contain_text("wholly generated pictures are not judged")
    assert (
        page.locator(".list img").evaluate_all("images => images.map(image => image.naturalWidth > 0)")[:2]
        == [True] * 2
    )
    assert page.locator("#error").is_hidden() and fits_a_phone(page)


def test_the_page_asks_for_the_token(page, untouched):
    with serving("--token", "0123456789abcdef", "--methods", "sisl") as (url, _):
        page.goto(url)
        page.set_input_files("#files", untouched)
        for token in ("a-wrong-one", "0123456789abcdef"):
            page.fill("#token", token)
            page.press("#token", "Enter")
        expect(page.locator(".verdict:visible")).to_be_visible()
