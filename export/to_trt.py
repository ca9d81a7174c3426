"""Builds TensorRT engines into the cache that `Analyzer` reads and, given a GPU, checks them against ONNX Runtime."""

import argparse
from pathlib import Path

from pyforensics import _core
from pyforensics.backends import cpu_backend
from pyforensics.devices.agreement import MAX_OUTPUT_DIFFERENCE, network_difference
from pyforensics.devices.choice import open_gpu
from pyforensics.devices.probe import random_inputs
from pyforensics.engines import tensor_rt_build as building
from pyforensics.engines.onnx_runtime import OnnxRuntimeCpu
from pyforensics.engines.tensor_rt import TensorRt
from pyforensics.errors import DeviceError, PyforensicsError
from pyforensics.models import CHECK_KINDS, Bundle, shipped_kinds
from pyforensics.models.backbone import ADVICE, backbone_folder, is_installed, with_backbone


def build_all(models: list[Path], backbone: Path, out: Path, precision: str) -> None:
    building.library()
    try:
        gpu = open_gpu()
    except DeviceError as error:
        gpu = None
        print(f"The engines will not be checked: {error}")
    for bundle in map(Bundle.load, models) if models else map(Bundle.shipped, shipped_kinds()):
        if bundle.kind in CHECK_KINDS:  # they run on the CPU
            continue
        if not models and not is_installed(bundle, backbone):
            print(f"Skipped {bundle.kind}, which lacks its backbone: {ADVICE}")
            continue
        bundle = with_backbone(bundle, backbone)
        path = building.build_engine(bundle, out, gpu, precision)
        print(f"Wrote {path}")
        if gpu:
            check(bundle, gpu, path)


def check(bundle: Bundle, gpu: _core.Backend, path: Path) -> None:
    inputs = random_inputs(bundle)
    expected = OnnxRuntimeCpu(bundle, cpu_backend())(*inputs)
    difference = network_difference(TensorRt(bundle, gpu, path.parent), gpu, inputs, expected)
    print(f"  differs from ONNX Runtime by {difference:.1e}")
    if difference > MAX_OUTPUT_DIFFERENCE:
        path.unlink()
        raise DeviceError(f"the {bundle.kind} engine is wrong, and was removed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="bundle folders (default: the shipped models)")
    parser.add_argument("--out", type=Path, default=building.cache_folder(), help="default: %(default)s")
    parser.add_argument("--precision", choices=building.PRECISIONS, default="fp32")
    parser.add_argument("--backbone", type=Path, help="a folder that `pyforensics download --to` filled")
    args = parser.parse_args()
    try:
        build_all(args.models, backbone_folder(args.backbone), args.out, args.precision)
    except ModuleNotFoundError as error:
        raise SystemExit(f"{error.name} is missing: install pyforensics[tensorrt]") from error
    except (PyforensicsError, OSError) as error:
        raise SystemExit(str(error)) from error


if __name__ == "__main__":
    main()
