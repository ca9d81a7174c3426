"""Times the product beside the papers' pipelines and vectorised baselines, all in one run."""

from __future__ import annotations

import argparse
import compileall
import importlib.util
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import speed_interfaces
import speed_release
from tables import Report, Table
from timing import COLUMBIA, DSO, EMBEDDED, Targets, Timing, photo, timed

from pyforensics import Analyzer, Failure, _core
from pyforensics.image import find_images, load_image
from pyforensics.parallel import available_cores

TABLE_3 = {  # seconds on a V100, for Columbia and DSO-1, from the SISL paper
    "Forensic graph, detection": (0.3, 3.63),
    "Forensic graph, localisation": (0.75, 3.97),
    "EXIF-SC": (81.59, 99.15),
    "ManTraNet": (0.707, 3.729),
    "SISL": (0.35, 8.05),
}
CHOICES = {"default": None, "embedded": EMBEDDED, "SISL": ["sisl"], "Comprint": ["comprint"]}
STAGES = (
    "decode",
    "statistics",
    "jpeg_grid",
    "front_end",
    "network",
    "clustering",
    "map",
    "fusion",
    "outline",
    "overlay",
    "decision",
)
TENTH, LARGEST = (3795, 2846), (12000, 9000)
BENCH_EXTRA = ("torch", "onnx", "onnxscript", "cv2", "scipy", "matplotlib", "threadpoolctl")
SECTIONS = ("release", "papers", "kernels", "sizes", "interfaces")
NEED_THE_EXTRA = ("papers", "kernels")


def has_bench_extra() -> bool:
    return all(importlib.util.find_spec(module) for module in BENCH_EXTRA)


@contextmanager
def baselines_on_two_threads() -> Iterator[None]:
    if not has_bench_extra():
        yield
        return
    import torch
    from threadpoolctl import threadpool_limits

    torch.set_num_threads(2)
    with threadpool_limits(2, "blas"):
        yield


def to_heatmap(analyzer: Analyzer, path: Path, seconds: float = 1.5) -> Timing:
    return timed(lambda: analyzer.analyze(path).heatmap, seconds)


def stage_times(analyzer: Analyzer, path: Path) -> dict[str, float]:
    runs = [analyzer.analyze(path).timings for _ in range(15)]
    return {stage: float(np.median([run[stage] for run in runs])) for stage in runs[0]}


def papers_network(work: Path) -> Analyzer:
    """The paper's own ResNet-18, untrained, in our engine."""
    from dataclasses import replace

    from pyforensics.training.run import RECIPES, train_bundle

    photos = work / "photos"
    photos.mkdir()
    for side in (300, 310, 320):
        photo(photos, (side, side))
    recipe = replace(RECIPES["sisl"]["paper"], steps=1, validations=1, validation_images=2)
    return Analyzer(["sisl"], "cpu", 2, models=[train_bundle("sisl", recipe, work / "paper", photos, device="cpu")])


def against_papers(work: Path, out: Path, targets: Targets) -> Iterator[Table]:
    from matplotlib.figure import Figure
    from paper_pipelines import PaperSisl, paper_comprint

    paths, paper = [photo(work, size) for size in (COLUMBIA, DSO)], PaperSisl()
    analyzers = {name: Analyzer(methods, "cpu", 2) for name, methods in CHOICES.items()}
    ours = {name: [to_heatmap(analyzer, path, 3) for path in paths] for name, analyzer in analyzers.items()}
    resnet = papers_network(work)
    engine_only = [to_heatmap(resnet, path) for path in paths]
    paper_runs = [[paper(path) for _ in range(3)] for path in paths]
    baseline = [
        Timing(*np.quantile([sum(run.values()) for run in runs], [0.5, 0.25, 0.75]).tolist()) for runs in paper_runs
    ]
    vectorised = [timed(partial(paper, path, vectorised=True), 0, 2, warm=False) for path in paths]
    comprint_stages = paper_comprint(paths[1])
    comprint = Timing(*[sum(comprint_stages.values())] * 3)

    table = Table(
        "JPEG file to heatmap on two threads, ms: median (quartiles)", ["", "1152x768 (Columbia)", "2048x1536 (DSO-1)"]
    )
    rows = {f"ours, {name}": timings for name, timings in ours.items()}
    rows |= {"the paper's ResNet-18 in our engine": engine_only}
    rows |= {
        "the paper's network in PyTorch, with a vectorised mean-shift": vectorised,
        "SISL as in its paper": baseline,
    }
    table.rows += [[name, *timings] for name, timings in rows.items()]
    table.add("Comprint as in its paper", None, comprint)
    table.rows += [
        [f"Table 3 (V100, not this run): {name}", *(f"{s * 1e3:.0f}" for s in pair)] for name, pair in TABLE_3.items()
    ]
    yield table

    figure = Figure((8, 3), layout="constrained")
    axes, bars = (
        figure.subplots(),
        {name: pair[1].median for name, pair in rows.items()} | {"Comprint as in its paper": comprint.median},
    )
    axes.bar_label(axes.barh(list(bars), list(bars.values()), log=True), fmt="%.3g s", padding=3)
    axes.set(xlabel="seconds for a 2048x1536 JPEG, two threads", xlim=(0.01, 5 * comprint.median))
    figure.savefig(out / "speed.png", dpi=100)

    stages = {name: stage_times(analyzer, paths[1]) for name, analyzer in analyzers.items()}
    own = {
        name: {stage.rpartition(".")[2]: seconds for stage, seconds in stages[name].items()}
        for name in ("SISL", "Comprint")
    }
    columns = [
        own["SISL"],
        sorted(paper_runs[1], key=lambda run: sum(run.values()))[1],
        own["Comprint"],
        comprint_stages,
    ]
    table = Table(
        "Stages at 2048x1536, ms (Table 3's 8.05 s is 90% clustering)",
        ["stage", "our SISL", "its paper", "our Comprint", "its paper"],
    )
    table.rows += [
        [stage, *(f"{column[stage] * 1e3:.1f}" if stage in column else None for column in columns)] for stage in STAGES
    ]
    yield table

    def ratio(slow: Timing, fast: Timing) -> float:
        return slow.median / fast.median

    targets.check("SISL at 2048x1536: times faster than its paper", ratio(baseline[1], ours["SISL"][1]), ">=", 20)
    targets.check("Comprint at 2048x1536: times faster than its paper", ratio(comprint, ours["Comprint"][1]), ">=", 100)
    targets.check(
        "default at 2048x1536: times faster than the SISL paper", ratio(baseline[1], ours["default"][1]), ">=", 12
    )
    targets.check(
        "default at 1152x768: times faster than the SISL paper", ratio(baseline[0], ours["default"][0]), ">=", 5
    )
    targets.check(
        "clustering's share of SISL's time", stages["SISL"]["sisl.clustering"] / ours["SISL"][1].median, "<=", 0.05
    )


def by_size(work: Path, targets: Targets, full: bool, tiny: bool) -> Iterator[Table]:
    counts = sorted({1, 2, available_cores()})
    analyzers = {threads: Analyzer(device="cpu", threads=threads) for threads in counts}
    table = Table("Default analysis by size, ms", ["file", *(f"threads: {threads}" for threads in counts), "peak GiB"])
    cases = [(size, suffix) for size in ((384, 256), COLUMBIA, DSO, (4000, 3000)) for suffix in ("jpg", "png")]
    cases = cases[:1] if tiny else cases
    on_two, memory = {}, {}
    for size, suffix in cases + [(size, "jpg") for size in (TENTH, (8160, 6120), LARGEST)] * full:
        path = photo(work, size, suffix)
        timings = {threads: to_heatmap(analyzer, path, 0.7) for threads, analyzer in analyzers.items()}
        on_two[size], memory[size] = timings[2].median, speed_interfaces.peak_memory(path)
        table.add(f"{path.name}, {size[0] * size[1] / 1e6:.3g} MP", *timings.values(), f"{memory[size]:.2f}")
    if full:
        targets.check("108 MP: peak GiB", memory[LARGEST], "<=", 1)
        targets.check("108 MP: time against 10.8 MP", on_two[LARGEST] / on_two[TENTH], "<=", 12)
    yield table


def own_photos(folder: Path) -> Table:
    table, analyzer = Table("Your photos, default analysis, ms", ["file", "size", "time"]), Analyzer()
    for path in find_images(folder):
        if not isinstance(result := analyzer.attempt(path), Failure):
            table.add(path.name, "{1}x{0}".format(*result.heatmap.shape), to_heatmap(analyzer, path, 0))
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", nargs="?", type=Path, help="a folder of your own, timed as well")
    parser.add_argument("--full", action="store_true", help="adds 50 and 108 MP, and training")
    parser.add_argument("--only", nargs="+", choices=SECTIONS)
    parser.add_argument("--release", type=Path, help="a folder that holds the package of 0.1.0, to time beside ours")
    parser.add_argument("--tiny", action="store_true", help="small pictures, to see that this runs")
    parser.add_argument("--check", action="store_true", help="exit with 1 if a target is missed")
    parser.add_argument("--out", type=Path, default=Path("out/benchmarks"))
    args = parser.parse_args()
    report, targets = Report(args.out, "speed"), Targets()
    sections = args.only or SECTIONS
    skipped = [] if has_bench_extra() else [name for name in sections if name in NEED_THE_EXTRA]
    sections = [name for name in sections if name not in skipped]
    for package in filter(None, (speed_release.TODAY, args.release)):
        compileall.compile_dir(package / "pyforensics", quiet=1)  # as pip does, or start-up may include compiling
    with tempfile.TemporaryDirectory() as folder, baselines_on_two_threads():
        work = Path(folder)
        if "release" in sections:
            sizes = [(384, 256)] if args.tiny else list(speed_release.SPEED_UPS)[: 3 + args.full]
            report.add(speed_release.against_release(work, args.release, sizes, targets))
        if "papers" in sections:
            report.add(*against_papers(work, args.out, targets))
        if "kernels" in sections:
            import speed_kernels

            pixels = load_image(photo(work, DSO)).pixels
            report.add(speed_kernels.kernels(_core.cpu_backend(2), pixels, targets), speed_kernels.networks())
        if "sizes" in sections:
            report.add(*by_size(work, targets, args.full, args.tiny))
        if "interfaces" in sections:
            report.add(speed_interfaces.interfaces(work, targets, args.full and has_bench_extra()))
    if args.photos:
        report.add(own_photos(args.photos))
    report.add(targets)
    if skipped or (args.full and not has_bench_extra()):
        left_out = ", ".join(skipped + ["training"] * args.full)
        print(f'Not timed: {left_out}. For these, run: pip install ".[bench]"', file=sys.stderr)
    if args.check and (skipped or any(row[-1] == "NO" for row in targets.rows)):
        raise SystemExit(1)


if __name__ == "__main__":
    main()
