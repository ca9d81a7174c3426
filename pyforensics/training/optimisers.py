"""Adam as the papers set it, and Muon (Jordan et al., 2024), which gets further in a short run."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

MIN_MATRIX = 16  # rows and columns; output heads stay with Adam


class Muon(torch.optim.Optimizer):
    """Momentum, with each matrix's update made nearly orthogonal and as large as Adam's would be.

    PyTorch's own takes no convolution weights, and always works in bfloat16, which most CPUs only emulate.
    """

    def __init__(self, weights: Iterable[Tensor], weight_decay: float, precision: torch.dtype) -> None:
        super().__init__(weights, {"lr": 0.0, "weight_decay": weight_decay})
        self._precision = precision

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for weights in group["params"]:
            if weights.grad is None:  # this batch did not pass through them
                continue
            state = self.state[weights]
            if not state:
                state["momentum"] = torch.zeros_like(weights)
            momentum = state["momentum"].lerp_(weights.grad, 0.08)
            matrix = weights.grad.lerp(momentum, 0.92).flatten(1)
            update = _orthogonalised(matrix.to(self._precision)).float().view_as(weights) * (
                0.2 * max(matrix.shape) ** 0.5
            )
            weights.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=group["lr"])


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps that push every singular value towards 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T.contiguous()
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix


def optimisers_for(
    network: nn.Module, weight_decay: float, orthogonal: bool, precision: torch.dtype
) -> list[torch.optim.Optimizer]:
    matrices: list[Tensor] = []
    others: list[Tensor] = []
    for weights in network.parameters():
        is_matrix = min(len(weights), weights[0].numel()) >= MIN_MATRIX
        (matrices if orthogonal and is_matrix else others).append(weights)
    adam = torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=weight_decay, fused=True)
    return [adam, Muon(matrices, weight_decay, precision)] if matrices else [adam]
