"""Writes a training checkpoint as a model bundle, which `Analyzer(models=[FOLDER])` loads."""

import argparse
from pathlib import Path

from pyforensics.errors import PyforensicsError


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path, help="best.pt, or the folder of the run")
    parser.add_argument("--out", type=Path, help="the bundle's folder (default: model, beside the checkpoint)")
    args = parser.parse_args()
    checkpoint = args.checkpoint / "best.pt" if args.checkpoint.is_dir() else args.checkpoint
    out = args.out or checkpoint.parent / "model"
    try:
        from pyforensics.training.export import export

        bundle = export(checkpoint, out)
    except ModuleNotFoundError as error:
        raise SystemExit(f"{error.name} is missing: install pyforensics[train]") from error
    except (PyforensicsError, OSError) as error:
        raise SystemExit(str(error)) from error
    print(f"Wrote the {bundle.kind} bundle {out} (SHA-256 {bundle.sha256})")


if __name__ == "__main__":
    main()
