"""Losses for finding edits. `edited` is each cell's edited share, as (batch, 1, rows, columns)."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from pyforensics.fusion.inference import STRONGEST_CELLS
from pyforensics.fusion.network import Outputs

UNFINDABLE = 0.05  # of the edits leave no trace, and must not be learnt by heart
FALSE_ALARM_WEIGHT = 4.0  # against a miss, since the threshold lies far out in the untouched pictures' tail


def fusion_loss(outputs: Outputs, edited: Tensor) -> Tensor:
    is_edited = edited.amax(dim=(1, 2, 3)) > 0
    side = _map_loss(outputs.pasted, edited) + 0.4 * _map_loss(outputs.first_guess, functional.avg_pool2d(edited, 4))
    seam = _seam_loss(outputs.seam, edited, 4) + _seam_loss(outputs.local_seam, edited, 2)
    return (side * is_edited).mean() + 2 * seam + 0.5 * _verdict_loss(outputs.seam, edited)


def context_loss(logits: Tensor, edited: Tensor) -> Tensor:
    """Unlike the fusion's map, the head's is to stay low on untouched pictures."""
    return _map_loss(logits, functional.adaptive_avg_pool2d(edited, (logits.shape[2], logits.shape[3]))).mean()


def generated_loss(logits: Tensor, generated: Tensor, edited: Tensor) -> Tensor:
    """For the pixel branch, at half the grid's size. Other edits may imitate a fill, so nothing is asked of them."""
    is_known = 1 - functional.max_pool2d((edited > generated).float(), 2)
    return functional.binary_cross_entropy_with_logits(logits, functional.avg_pool2d(generated, 2), weight=is_known)


def _near(flags: Tensor, size: int) -> Tensor:
    """Whether a flag is set in each square of that many cells, or in the cells that touch it."""
    return (functional.max_pool2d(flags, size + 2, size, 1) > 0.5).float()


def _seam_loss(logits: Tensor, edited: Tensor, size: int) -> Tensor:
    """Only near untouched cells: inside an edit, a sign of it is neither asked for nor a false alarm."""
    return functional.binary_cross_entropy_with_logits(
        logits, _near(edited, size), weight=_near(1 - edited, size), pos_weight=logits.new_tensor(2.0)
    )


def _verdict_loss(logits: Tensor, edited: Tensor) -> Tensor:
    """The strongest places, which decide the verdict: high at an edit however small, and low away from any."""
    count = STRONGEST_CELLS // 16  # the seam map has a value for 4 x 4 cells
    edits = _near(edited, 4)

    def strongest(allowed: Tensor) -> Tensor:
        return torch.where(allowed, logits, -20).flatten(1).topk(count).values.mean(dim=1)

    at_edit = strongest(functional.max_pool2d(edits, 3, 1, 1) > 0)
    elsewhere = strongest(functional.max_pool2d(edits, 5, 1, 2) == 0)
    has_edit = edits.amax(dim=(1, 2, 3))
    misses = -torch.log(UNFINDABLE + (1 - UNFINDABLE) * at_edit.sigmoid()) * has_edit
    return (misses + functional.softplus(elsewhere) * torch.where(has_edit > 0, 0.5, FALSE_ALARM_WEIGHT)).mean()


def _map_loss(logits: Tensor, edited: Tensor) -> Tensor:
    """For each picture: cross-entropy, and Dice so that a small paste counts as much as a large one."""
    heat = logits.sigmoid()
    dice = 1 - 2 * (heat * edited).sum(dim=(1, 2, 3)) / ((heat + edited).sum(dim=(1, 2, 3)) + 1)
    entropy = functional.binary_cross_entropy_with_logits(logits, edited, reduction="none").mean(dim=(1, 2, 3))
    return 2 * entropy + 0.7 * dice
