import csv
import errno
import io
import itertools
import json
import os
import pty
import shutil
import subprocess
import sys
import termios
import time

import numpy as np
import pyarrow.parquet
import pytest
from PIL import Image

from pyforensics import Failure, ImageError, PyforensicsError
from pyforensics.batch import run_batch
from pyforensics.batch.journal import read_rows

COMMAND = [sys.executable, "-m", "pyforensics", "analyze"]


@pytest.fixture
def folder(tmp_path, spliced, untouched):
    """Two photos of one name, and a file that is none."""
    for name, source in (("a", spliced), ("b", untouched)):
        (tmp_path / "in" / name).mkdir(parents=True)
        shutil.copy(source, tmp_path / "in" / name / "photo.jpg")
    (tmp_path / "in" / "a" / "notes.jpg").write_text("no photo")
    (tmp_path / "in" / ".DS_Store").write_text("hidden")
    (tmp_path / "in" / "b" / "loop").symlink_to(tmp_path / "in")
    os.mkfifo(tmp_path / "in" / "pipe")
    return tmp_path / "in"


def many(tmp_path, photo, count):
    (tmp_path / "many").mkdir()
    for index in range(count):
        (tmp_path / "many" / f"{index:03}.jpg").symlink_to(photo)
    return tmp_path / "many"


def comparable(out):
    return sorted((row | {"timings": None} for row in read_rows(out)), key=lambda row: row["path"])


def test_analyze_many_keeps_order_and_survives_bad_files(analyzer, spliced, untouched):
    items = list(analyzer.analyze_many([spliced, "missing.jpg", b"junk", untouched]))
    assert [item.verdict for item in items] == ["spliced", None, None, "no_evidence"]
    assert isinstance(items[1], Failure) and isinstance(items[1].error, ImageError) and items[0].error is None


def test_analyze_many_reads_only_a_little_ahead(analyzer):
    drawn = itertools.count()
    endless = (np.zeros((8, 8), np.uint8) for _ in drawn)
    assert len(list(itertools.islice(analyzer.analyze_many(endless), 5))) == 5
    assert next(drawn) <= 5 + 3 * analyzer.threads


def test_a_readable_verdict(cli, spliced):
    done = cli("analyze", spliced)
    assert done.exit_code == 0 and "spliced (score" in done.stdout and "2% of untouched photos" in done.stdout


def test_exit_codes(cli, spliced, tmp_path):
    missing = cli("analyze", tmp_path / "missing.jpg")
    assert missing.exit_code == 1 and missing.stderr.splitlines() == [
        f"Error: {tmp_path}/missing.jpg: No such file or directory"
    ]
    assert cli("analyze", tmp_path).exit_code == 1
    for wrong in (
        ["--resume"],
        ["--methods", "ela"],
        ["--threads", "0"],
        ["--false-alarm-rate", "2"],
        ["--csv", "--json"],
    ):
        assert cli("analyze", spliced, *wrong).exit_code == 2


def test_info(cli):
    facts = json.loads(cli("info", "--json").stdout)
    assert facts["cpu_kernels"] in ("avx512", "avx2", "neon", "baseline") and isinstance(facts["cuda_built"], bool)
    assert facts["models"]["sisl"]["sha256"][:12] in cli("info").stdout


def test_a_folder_gives_a_row_and_pictures_for_each_file(cli, folder, tmp_path, result):
    done = cli("analyze", folder, "--json", "--out", tmp_path / "out", "--comprint")
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert done.exit_code == 1 and rows == list(read_rows(tmp_path / "out"))
    assert [row["verdict"] for row in rows] == [None, "spliced", "no_evidence"] and "not an image" in rows[0]["error"]
    assert len({name for row in rows[1:] for name in row["outputs"].values()}) == 8
    mask, heatmap = (
        np.asarray(Image.open(tmp_path / "out" / rows[1]["outputs"][kind])) for kind in ("mask", "heatmap")
    )
    assert np.array_equal(mask, result.mask) and abs(heatmap / 255 - result.heatmap).max() < 0.003


def test_its_own_outputs_are_not_analysed_and_old_results_are_kept(analyzer, folder):
    assert [run_batch(folder, folder, analyzer, report=True, csv=True).rows for _ in range(2)] == [3, 3]
    assert len((folder / "results.1.jsonl").read_text().splitlines()) == 3


def test_a_killed_run_resumes(analyzer, tmp_path, untouched):
    photos, journal = many(tmp_path, untouched, 40), tmp_path / "out" / "results.jsonl"
    with subprocess.Popen([*COMMAND, photos, "--out", journal.parent], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not (journal.exists() and journal.stat().st_size):
            time.sleep(0.01)
        with pytest.raises(PyforensicsError, match="another run"):
            run_batch(photos, journal.parent, analyzer, resume=True)
        process.kill()
    with journal.open("ab") as file:
        file.write(b'{"file": "half a li')
    new = []
    assert run_batch([photos, photos], journal.parent, analyzer, resume=True, on_row=new.append).rows == 40 > len(new)
    assert [row["file"] for row in read_rows(journal.parent)] == sorted(map(str, photos.iterdir()))


def test_a_full_disk_resumes(cli, tmp_path, untouched):
    photos, out = many(tmp_path, untouched, 8), tmp_path / "out"
    limit = "import resource, pyforensics.cli as c; resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000)); c.main()"
    full = subprocess.run(
        [sys.executable, "-Bc", limit, "analyze", photos, "--out", out, "--no-pictures"], capture_output=True
    )
    assert full.returncode == 1 and b"--resume" in full.stderr and b"Traceback" not in full.stderr
    assert cli("analyze", photos, "--out", out, "--resume").exit_code == 0
    assert [row["file"] for row in read_rows(out)] == sorted(map(str, photos.iterdir()))


def test_a_picture_that_cannot_be_written_leaves_no_row(monkeypatch, analyzer, spliced, tmp_path):
    def fail(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Image.Image, "save", fail)
    with pytest.raises(OSError, match="No space"):
        run_batch(spliced, tmp_path, analyzer)
    assert not list(read_rows(tmp_path))


def test_resuming_with_other_settings_is_refused(cli, spliced, tmp_path):
    cli("analyze", spliced, "--out", tmp_path)
    refused = cli("analyze", spliced, "--out", tmp_path, "--resume", "--false-alarm-rate", "0.1")
    assert refused.exit_code == 1 and "false_alarm_rate" in refused.stderr and len(list(read_rows(tmp_path))) == 1


def test_file_names_stay_text(cli, monkeypatch, untouched, tmp_path):
    names = ["=1+1.jpg", 'a,"b"\n\x1b[2J.jpg', os.fsdecode(b"\xff.jpg"), "é" * 120 + ".jpg"]
    monkeypatch.chdir(tmp_path)
    for name in names:
        shutil.copy(untouched, name)
    done = cli("analyze", *names, "--out", "out", "--csv", "--parquet", "--report")
    assert done.exit_code == 0 and "\x1b" not in done.stdout
    assert [row["file"] for row in read_rows(tmp_path / "out")] == names
    shown = ["'=1+1.jpg", r'a,"b"\n\x1b[2J.jpg', r"\udcff.jpg", names[3]]
    for text in ((tmp_path / "out" / "results.csv").read_text(), cli("analyze", *names, "--csv").stdout):
        assert [row["file"] for row in csv.DictReader(io.StringIO(text))] == shown
    assert pyarrow.parquet.read_table("out/results.parquet")["file"][0].as_py() == names[0]


def test_progress_shows_on_a_terminal(photos):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    subprocess.run([*COMMAND, photos], stdout=subprocess.DEVNULL, stderr=theirs, check=True)
    assert b"8/8" in os.read(ours, 65536)
    os.close(ours), os.close(theirs)


KILL_A_WORKER = """
import os, signal, sys
from pyforensics.batch import run_batch
import psutil
killed = []
def kill_one(row):
    if not killed:
        workers = [p for p in psutil.Process().children(recursive=True) if "MapWorker" in " ".join(p.cmdline())]
        killed.append(workers[0].pid)
        os.kill(killed[0], signal.SIGKILL)
run_batch(sys.argv[1:3], sys.argv[3], ray=True, parquet=True, on_row=kill_one)
import ray
assert killed and ray.nodes()[0]["NodeManagerAddress"] == "127.0.0.1"
assert not any("dashboard.py" in " ".join(p.cmdline()) for p in psutil.Process().children(recursive=True))
"""


def test_ray_gives_the_local_rows_though_a_worker_is_killed(analyzer, folder, tmp_path, untouched):
    photos = many(tmp_path, untouched, 40)
    run_batch([folder, photos], tmp_path / "local", analyzer)
    subprocess.run([sys.executable, "-c", KILL_A_WORKER, folder, photos, tmp_path / "ray"], check=True, timeout=400)
    assert comparable(tmp_path / "ray") == comparable(tmp_path / "local")
    assert pyarrow.parquet.read_table(tmp_path / "ray" / "results.parquet").num_rows == 43


def test_ray_from_the_command_line(folder):
    done = subprocess.run([*COMMAND, ".", "--ray", "--json"], cwd=folder, capture_output=True, timeout=400)
    rows = {row["file"]: row["verdict"] for row in map(json.loads, done.stdout.splitlines())}
    assert done.returncode == 1 and rows == {
        "a/notes.jpg": None,
        "a/photo.jpg": "spliced",
        "b/photo.jpg": "no_evidence",
    }
