"""Contrastive losses."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional


def pair_loss(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    """SISL's equation 3: each first patch must find its partner among the second patches."""
    return functional.cross_entropy(first @ second.T / temperature, torch.arange(len(first), device=first.device))


def class_loss(likeness: Tensor, classes: Tensor) -> Tensor:
    """Each item's softmax over all the others should fall on its own class, on every member of it."""
    itself = torch.eye(len(classes), dtype=torch.bool, device=classes.device)
    same = (classes[:, None] == classes) & ~itself
    log_shares = likeness.masked_fill(itself, -1e9).log_softmax(dim=1)
    return -((log_shares * same).sum(dim=1) / same.sum(dim=1)).mean()


def simclr_loss(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    """All 2B - 2 other patches are negatives, in both directions."""
    both = torch.cat([first, second])
    return class_loss(both @ both.T / temperature, torch.arange(len(first), device=first.device).repeat(2))
