"""The kernels' work in well-vectorised float32 PyTorch, on the CPU or a GPU, with the same shortcuts as ours."""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.nn import functional


def coarse_log_power(image: Tensor) -> Tensor:
    mixing = image.new_tensor([[0.299, 0.587, 0.114], [1, -1, 0], [0, -1, 1]], dtype=torch.float32)
    planes = (mixing @ image.flatten(0, 1).float().T).reshape(3, *image.shape[:2])
    window = torch.sin((torch.arange(128, device=image.device) + 0.5) * (math.pi / 128))
    window = torch.outer(window, window) / 128
    patches = planes.unfold(1, 128, 64).unfold(2, 128, 64).permute(1, 2, 0, 3, 4)
    found = []
    for rows in [patches] if image.is_cuda else patches.split(1):  # a row at a time stays in the CPU's cache
        spectra = torch.fft.rfft2((rows - rows.mean(dim=(3, 4), keepdim=True)).mul_(window)).flatten(0, 1)
        power = spectra.real.square().addcmul_(spectra.imag, spectra.imag).add_(0.01).log_()
        found.append(torch.cat([functional.avg_pool2d(power, 4).flatten(1), power[:, :, ::16, ::16].flatten(1)], dim=1))
    return torch.cat(found)


def mean_shift(signatures: Tensor) -> Tensor:
    """In the factorised form: distances in d dimensions, by matrix products."""
    values, vectors = torch.linalg.eigh(signatures.T @ signatures)
    points = (signatures - signatures.mean(dim=0)) @ (vectors * values.clamp(min=0).sqrt())
    squares = points.square().sum(dim=1)

    def distances(queries: Tensor) -> Tensor:
        return torch.addmm(squares, queries, points.T, alpha=-2).add_(queries.square().sum(dim=1, keepdim=True))

    between = distances(points)
    rank = between.numel() // 10
    if between.is_cuda:
        radius = between.flatten().sort().values[rank]
    else:  # NumPy's selection is several times faster than kthvalue
        flat = between.flatten().numpy().copy()
        flat.partition(rank)
        radius = torch.tensor(flat[rank])
    for _ in range(5):
        inside = between.le_(radius)
        members = inside.sum(dim=1, keepdim=True).clamp_(min=1)
        between = distances(inside @ points / members)
    counts = between.le_(radius).sum(dim=1)
    winners = (counts == counts.max()).float()
    return signatures @ (winners / winners.sum() / members[:, 0] @ inside @ signatures)


def cooccurrences(blocks: Tensor, step: float, pool: int) -> Tensor:
    rows, columns = blocks.shape[:2]
    levels = (blocks > -step).byte() + (blocks > 0) + (blocks > step)
    levels = torch.cat([levels, levels[-1:]])
    levels = (
        torch.cat([levels, levels[:, -1:]], dim=1)
        .reshape(rows + 1, columns + 1, 8, 8)
        .transpose(1, 2)
        .flatten(2)
        .flatten(0, 1)
    )
    down, across = (
        torch.arange(8 * side, device=blocks.device, dtype=torch.int32) // (8 * pool) for side in (rows, columns)
    )
    first_bin = (down[:, None] * (columns // pool) + across) * 256
    found = []
    for y, x in ((0, 1), (1, 0)):
        runs = levels[: 8 * rows, : 8 * columns].clone()
        for i in range(1, 4):
            runs.mul_(4).add_(levels[i * y :, i * x :][: 8 * rows, : 8 * columns])
        counts = torch.bincount((first_bin + runs).flatten(), minlength=rows * columns // pool**2 * 256)
        found.append(counts.reshape(rows // pool, columns // pool, 256))
    return torch.cat(found, dim=2) / (64 * pool**2)


def mixture(points: Tensor, restarts: int, iterations: int) -> Tensor:
    """Two Gaussians on (dims, count) points, all restarts in one batch. Returns the best mean log-likelihood."""
    dims, count = points.shape
    order = torch.arange(restarts, device=points.device)
    first = torch.sigmoid(4 - 4 * (1 - 2 * (order % 2))[:, None] * points[order // 2 % dims])
    shares = torch.stack([first, 1 - first], dim=1)
    identity = torch.eye(dims, device=points.device)
    for _ in range(iterations):
        weights = shares.sum(dim=2, keepdim=True)
        centred = points - (shares @ points.T / weights)[..., None]
        covariances = (centred * (shares / weights)[:, :, None]) @ centred.mT + 1e-3 * identity
        whiteners = torch.linalg.solve_triangular(torch.linalg.cholesky_ex(covariances).L, identity, upper=False)
        offsets = (weights / count).log() + whiteners.diagonal(dim1=2, dim2=3).log().sum(dim=2, keepdim=True)
        densities = offsets - (whiteners @ centred).square_().sum(dim=2) / 2
        shares = densities.log_softmax(dim=1).clamp_(min=-40).exp_()  # no denormals
    return densities.logsumexp(dim=1).mean(dim=1).max() - dims * math.log(2 * math.pi) / 2
