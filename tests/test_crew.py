"""Stages side by side: their order, the bound on running threads, and what a failure leaves behind."""

import gc
import threading
import weakref
from functools import partial

import numpy as np
import pytest

from pyforensics import Analyzer
from pyforensics.crew import Crew, Pieces

PATIENCE = 60  # seconds; only a broken crew waits this long


def test_a_sleeping_thread_gives_its_place_to_the_next_task():
    third_ran, running = threading.Event(), []
    with Crew(2, running.append) as crew:
        first = crew.start(partial(third_ran.wait, PATIENCE))
        second = crew.start(first.result)
        crew.start(third_ran.set)
        assert second.result() is True
    assert max(running) == 2 and running[-1] == 1


def test_one_thread_does_all_the_work_itself_and_each_task_once():
    threads = []
    with Crew(1) as crew:
        task = crew.start(lambda: threads.append(threading.current_thread()))
        task.result(), task.result()
    assert threads == [threading.current_thread()]


def test_idle_threads_share_the_pieces():
    all_three = threading.Barrier(3, timeout=PATIENCE)

    def double(piece):
        all_three.wait()
        return 2 * piece

    with Crew(3) as crew:
        assert Pieces(crew, double, range(6)).outputs() == [0, 2, 4, 6, 8, 10]


def test_tasks_run_where_no_thread_can_be_started(monkeypatch):
    def refuse(_thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    with Crew(2) as crew:
        assert crew.start(lambda: 7).result() == 7


@pytest.mark.parametrize("threads", [1, 2])
def test_a_failed_method_is_raised_and_leaves_no_picture_behind(monkeypatch, host_pixels, threads):
    analyzer, pictures = Analyzer(["sisl", "comprint"], "cpu", threads), []

    def fail(scene):
        pictures.append(weakref.ref(scene.host_pixels))
        raise MemoryError

    monkeypatch.setattr(analyzer.pipeline.methods["sisl"], "find", fail)
    gc.disable()
    try:
        assert analyzer.attempt(host_pixels, threads).error.code == "out_of_memory"
        for thread in set(threading.enumerate()) - {threading.current_thread()}:
            if "_serve" in thread.name:
                thread.join(PATIENCE)
        assert pictures[0]() is None
    finally:
        gc.enable()


def test_the_fusion_runs_without_context_while_that_method_is_under_way(monkeypatch, with_context, result, spliced):
    analyzer, fusion_ran = Analyzer(device="cpu", threads=2), threading.Event()
    context, fusion = analyzer.pipeline.methods["context"], analyzer.pipeline.fusion
    find, network = context.find, fusion._network

    def find_late(scene):
        assert fusion_ran.wait(PATIENCE)
        return find(scene)

    monkeypatch.setattr(context, "find", find_late)
    monkeypatch.setattr(fusion, "_network", lambda *inputs: fusion_ran.set() or network(*inputs))
    assert np.array_equal(analyzer.analyze(spliced).heatmap, result.heatmap)
