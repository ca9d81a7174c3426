"""Cuts views along a candidate's outline, in which the outline check tells a cut from a natural edge."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from PIL import Image

from pyforensics.fusion.inputs import MAX_TRAINED_CELL
from pyforensics.grid import squares_at

SITES = 24  # along an outline
MIN_SITES = 4
SIDE = 32  # pixels of a view
REDUCTIONS = (1, 3)  # one view shows an edge's profile and the noise beside it, the other its course and surroundings
SIDES_INSIDE = ((0, -1), (-1, 0), (0, 1), (1, 0))  # (down, across) to the inside; so many quarter turns put it left
SPREADING = (0.7548776662, 0.5698402910, 0.25)  # Roberts's low-discrepancy sequence, for row, column and side
STEP_WIDTH = 4  # pixels over which a step in colour is measured, so that a feathered one counts


class Sites(NamedTuple):
    centres: np.ndarray  # (sites, 2): pixels down and across
    turns: np.ndarray  # (sites,): anticlockwise quarter turns that put the inside on the left


def outline_sites(pixels: np.ndarray, field: np.ndarray, cell: int) -> Sites:
    """Up to SITES places, evenly spread, at which the field passes 0.5, each moved onto the nearest edge."""
    centres, crossings = [], []
    padded = np.pad(field, 1, "edge")  # the picture's border is no part of an outline
    rows, columns = field.shape
    for quarter_turns, (down, across) in enumerate(SIDES_INSIDE):
        inner = padded[1 + down :, 1 + across :][:rows, :columns]
        crossed = (inner > 0.5) & (field <= 0.5)
        outer_cells, way_in = np.argwhere(crossed), (0.5 - field[crossed]) / (inner[crossed] - field[crossed])
        centres.append((outer_cells + 0.5 + way_in[:, None] * (down, across)) * cell)
        crossings.append(np.column_stack([outer_cells, np.full(len(way_in), quarter_turns)]))
    found = np.concatenate(crossings)
    # A site's rank follows from its place alone, so an outline that differs in one cell keeps its other sites.
    chosen = np.argsort(found @ SPREADING % 1)[:SITES]
    return _snapped(pixels, Sites(np.concatenate(centres)[chosen].astype(int), found[chosen, 2]), cell)


def _snapped(pixels: np.ndarray, sites: Sites, cell: int) -> Sites:
    """The grid places an outline only to within a cell, which may be wider than a view."""
    inwards = np.array(SIDES_INSIDE)[sites.turns]
    offsets = np.arange(-cell - STEP_WIDTH // 2, cell + STEP_WIDTH // 2 + 1)
    lines = sites.centres[:, None] + np.arange(-2, 3, 2)[:, None] * inwards[:, None, ::-1]
    places = lines[:, :, None] + offsets[:, None] * inwards[:, None, None]
    places = np.clip(places, 0, np.subtract(pixels.shape[:2], 1))
    profiles = pixels[places[..., 0], places[..., 1]].astype(np.int16)
    steps = np.abs(profiles[:, :, STEP_WIDTH:] - profiles[:, :, :-STEP_WIDTH]).sum(axis=(1, 3))
    shifts = np.arange(-cell, cell + 1)
    best = shifts[((steps + 1) * np.exp(-((shifts / cell) ** 2))).argmax(axis=1)]
    return Sites(sites.centres + best[:, None] * inwards, sites.turns)


def views_at(pixels: np.ndarray, sites: Sites) -> np.ndarray:
    """uint8 (sites, REDUCTIONS, SIDE, SIDE, RGB). A view that would pass the picture's border is moved inwards."""
    views = np.empty((len(sites.turns), len(REDUCTIONS), SIDE, SIDE, 3), np.uint8)
    for index, reduction in enumerate(REDUCTIONS):
        side = SIDE * reduction
        corners = np.clip(sites.centres - side // 2, 0, np.subtract(pixels.shape[:2], side))
        strip = Image.fromarray(squares_at(pixels, corners, side).reshape(-1, side, 3))
        views[:, index] = np.asarray(strip.reduce(reduction)).reshape(-1, SIDE, SIDE, 3)
    for quarter_turns in range(1, 4):
        turned = sites.turns == quarter_turns
        views[turned] = np.rot90(views[turned], quarter_turns, (2, 3))
    return views


def cell_input(cell: int, sites: int) -> np.ndarray:
    """The picture's size, as the network reads it: how soft a natural edge is depends on that."""
    return np.full((sites, 1), math.log2(min(cell, MAX_TRAINED_CELL)) - 4, np.float32)
