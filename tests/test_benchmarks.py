"""Each benchmark script runs, on a tiny input. Nothing here is judged by its time."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from pyforensics.image import load_image

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
DATA = Path(__file__).parent / "data"


def run(script, *words):
    path = os.pathsep.join(filter(None, [str(BENCHMARKS.parent), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, BENCHMARKS / script, *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": path})
    assert done.returncode == 0, done.stderr
    return done.stdout


def tables(folder):
    (path,) = folder.glob("*.json")
    return {table["title"]: table["rows"] for table in json.loads(path.read_text())["tables"]}


def test_every_module_imports():
    modules = ", ".join(path.stem for path in BENCHMARKS.glob("*.py"))
    subprocess.run([sys.executable, "-c", f"import {modules}"], cwd=BENCHMARKS, check=True)


@pytest.mark.parametrize(
    ("script", "words"),
    [("speed.py", ["--only", "release", "sizes"]), ("speed_server.py", []), ("copy_move.py", [])],
)
def test_the_timings_run(script, words, tmp_path):
    run(script, *words, "--tiny", "--out", tmp_path)
    assert next(iter(tables(tmp_path).values()))


def test_the_accuracy_benchmark_runs(photos, tmp_path):
    for part, name in (("forged", "spliced.jpg"), ("masks", "mask.png"), ("authentic", "untouched.jpg")):
        (tmp_path / "columbia" / part).mkdir(parents=True)
        for stem in "ab":
            shutil.copy(DATA / name, tmp_path / "columbia" / part / f"{stem}{name[-4:]}")
    for part in ("test", "threshold"):
        shutil.copytree(photos, tmp_path / part)
    (tmp_path / "segments").mkdir()
    square = np.pad(np.full((1, 40, 30), 40, np.int8), ((0, 0), (36, 36), (69, 69)), constant_values=-40)
    for photo in photos.iterdir():
        np.save(tmp_path / "segments" / f"{load_image(photo).sha256}.npy", square)
    sections = ["sets", "methods", "cut_outs", "passed_on", "false_alarms"]
    folders = ["--segments", tmp_path / "segments", "--cache", tmp_path / "cache", "--out", tmp_path / "out"]
    run("accuracy.py", tmp_path, "--limit", 4, "--only", *sections, *folders)
    found = tables(tmp_path / "out")
    assert found["Public sets: embedded methods"][0][:4] == ["columbia", "all", "2/2 (100.0%)", "0/2 (0.0%)"]
    assert len(found) >= len(sections)


def test_the_split_keeps_a_camera_together(tmp_path):
    rows = [f"calibrate/a/{n}.jpg\t{n}\t{f'camera {n % 5}' if n < 30 else ''}\t9\t9\tp" for n in range(100)]
    (tmp_path / "photos.tsv").write_text("\n".join(["file\tsha256\tcamera\twidth\theight\tpath", *rows]))
    run("split_calibration.py", tmp_path / "photos.tsv", tmp_path)
    parts = {int(path.stem): path.parents[1].name for path in tmp_path.glob("*/a/*")}
    assert all(parts[n] == parts[n % 5] for n in range(30))
    assert [list(parts.values()).count(part) for part in ("validation", "threshold", "test")] == [15, 55, 30]


def test_a_release_is_imported_from_its_own_folder(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(BENCHMARKS)
    from timing import FROM_A_FOLDER, output_of

    (tmp_path / "pyforensics").mkdir()
    (tmp_path / "pyforensics" / "__init__.py").write_text("print('the release')")
    assert output_of(sys.executable, "-c", FROM_A_FOLDER + "import pyforensics", tmp_path) == "the release\n"
