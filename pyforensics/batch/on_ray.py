"""The same rows from Ray Data: one `Analyzer` an actor. Paths must mean the same on every node."""

from __future__ import annotations

import json
import logging
import os
import pickle
from collections.abc import Iterable, Iterator
from typing import Any
from unittest import mock

os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")  # Ray would otherwise report to its makers
import ray

from pyforensics.analyzer import Analyzer
from pyforensics.batch.rows import Outputs, Row, row_for

FILES_A_BLOCK = 16  # what a lost worker's replacement does again


class Worker:
    def __init__(self, analyzer: bytes, outputs: Outputs) -> None:
        self._analyzer, self._outputs = pickle.loads(analyzer), outputs

    def __call__(self, batch: dict[str, Any]) -> dict[str, list[str]]:
        # JSON text both ways, since Arrow holds neither undecodable file names nor rows that differ in shape.
        rows = []
        for given, absolute in map(json.loads, batch["item"]):
            row = row_for(self._analyzer, self._outputs, absolute) | {"file": given}
            if "error" in row:
                row["error"] = row["error"].replace(absolute, given, 1)
            rows.append(json.dumps(row))
        return {"row": rows}


def _start(cores: int) -> None:
    if "RAY_ADDRESS" in os.environ:
        ray.init(log_to_driver=False)
    else:
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on every system, this keeps Ray on loopback
        loopback = mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)  # read when Ray was imported
        # Even with the dashboard and usage statistics off, Ray's API server asks cloud metadata addresses where it
        # runs. No setting stops that, and Ray Data does not need the server.
        with loopback, mock.patch("ray._private.node.Node.start_api_server"):
            ray.init("local", num_cpus=cores, include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR)
    ray.data.DataContext.get_current().enable_progress_bars = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)


def rows_on_ray(analyzer: Analyzer, outputs: Outputs, files: Iterable[str]) -> Iterator[Row]:
    """Uses the cluster that this process has joined or that RAY_ADDRESS names, or else starts one on this machine."""
    items = [json.dumps([file, os.path.abspath(file)]) for file in files]
    if not items:
        return
    if not ray.is_initialized():
        _start(analyzer.threads)
    on_gpu = analyzer.device == "cuda"
    actors = max(1, min(len(items), int(ray.cluster_resources().get("GPU" if on_gpu else "CPU", 1))))
    blocks = min(len(items), max(4 * actors, len(items) // FILES_A_BLOCK))
    dataset = ray.data.from_items(items, override_num_blocks=blocks).map_batches(
        Worker,
        fn_constructor_args=(pickle.dumps(analyzer), outputs),
        batch_size=None,
        compute=ray.data.ActorPoolStrategy(size=actors),
        num_cpus=1,
        num_gpus=int(on_gpu),
    )
    for batch in dataset.iter_batches(batch_size=None, prefetch_batches=0):
        yield from map(json.loads, batch["row"])
