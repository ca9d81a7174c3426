import base64
import io
import re
import shlex
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from pyforensics.batch import run_batch
from pyforensics.report import pictures, wording

HOSTILE = """<img src=x onerror="document.title='run'">&'$(id).jpg"""


@pytest.fixture(scope="module")
def out(tmp_path_factory, analyzer, spliced, untouched):
    folder = tmp_path_factory.mktemp("reported")
    shutil.copy(untouched, folder / "0.jpg")
    (folder / "1<b>.jpg").write_text("no photo")
    shutil.copy(spliced, folder / HOSTILE)
    run_batch(folder, folder / "out", analyzer, report=True)
    return folder / "out"


@pytest.fixture
def page():
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=browser).new_page()


def test_index_and_report_in_a_browser(page, out, result):
    requests, problems = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: problems.append(message.text))
    page.goto((out / "index.html").as_uri())
    assert page.locator("td:nth-child(2)").all_inner_texts() == ["spliced", "no evidence", "error"]
    assert not page.locator("img, b").count()

    page.locator("a").first.click()
    page.wait_for_load_state()
    assert page.title() == page.inner_text("h1") == f"Splice analysis of {HOSTILE}"
    assert "2% of untouched photos" in page.inner_text(".verdict")
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 5
    assert shlex.split(page.inner_text("pre"))[-1].endswith(HOSTILE)
    shots = []
    for opacity in ("0", "1"):
        page.fill("#opacity", opacity)
        shots.append(np.asarray(Image.open(io.BytesIO(page.locator(".stack").screenshot())).convert("RGB"), float))
    assert (
        abs(shots[0] - shots[1]).mean() > 10
        and abs(shots[1][130, 505] - pictures.PALETTE[int(result.heatmap[130, 505] * 255)]).max() < 15
    )
    assert not problems and sum(not url.startswith("data:") for url in requests) == 2


def test_no_metadata_gets_into_a_report(analyzer, spliced_pixels, tmp_path):
    exif = Image.Exif()
    exif[0x013B], exif.get_ifd(0x8825)[0x001B] = "secret artist", b"secret place"
    Image.fromarray(spliced_pixels).save(tmp_path / "photo.jpg", exif=exif, comment="secret comment", xmp=b"secret")
    assert (tmp_path / "photo.jpg").read_bytes().count(b"secret") == 4
    analyzer.analyze(tmp_path / "photo.jpg").save_report(tmp_path / "report.html")
    html = (tmp_path / "report.html").read_bytes()
    embedded = [base64.b64decode(data) for data in re.findall(rb'base64,([^"]+)', html)]
    assert len(embedded) == 5 and not any(b"secret" in data or b"Exif" in data for data in (*embedded, html[:3000]))
    assert b"secret " not in html


def test_a_report_never_replaces_its_photo(analyzer, spliced, tmp_path):
    copy = shutil.copy(spliced, tmp_path)
    with pytest.raises(ValueError, match="the photo itself"):
        analyzer.analyze(copy).save_report(copy)


@pytest.mark.parametrize("shape", [(1, 1), (200, 300)])
def test_unassessed_areas_are_hatched(analyzer, tmp_path, shape):
    result = analyzer.analyze(np.zeros(shape, np.uint8))
    result.save_report(tmp_path / "report.html")
    assert pictures.HATCH_COLOUR in {colour for _, colour in result.overlay().getcolors()}
    assert "cannot be judged" in (tmp_path / "report.html").read_text()


def test_the_scale_gets_lighter_all_the_way():
    assert (np.diff(pictures.PALETTE[::5] @ [0.2126, 0.7152, 0.0722]) > 0).all()


def test_the_printed_command_gives_the_result_again(cli, result):
    words = shlex.split(wording.command(result.to_dict()))
    assert cli(*words[1:]).stdout.strip() == wording.summary(result.to_dict())
