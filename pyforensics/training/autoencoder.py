"""Passes pixels through a latent diffusion model's autoencoder, which gives every generative fill its fine texture."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pyforensics.stored import replacing

LATENT = 8  # pixels a side; the sides of what is passed must be multiples of it


@dataclass
class Autoencoder:
    """`folder` holds `stabilityai/sd-vae-ft-mse` as its hub has it. Passes are slow, so `cache` keeps them."""

    folder: Path
    cache: Path
    precision: torch.dtype = torch.float32

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        key = hashlib.sha256(f"{self.folder.resolve()} {pixels.shape}".encode() + pixels.tobytes()).hexdigest()
        stored = self.cache / f"{key[:20]}.decoded.npy"
        if not stored.exists():
            decoded = self._round_trip(pixels)
            with replacing(stored) as partial, partial.open("wb") as file:
                np.save(file, decoded)
        return np.asarray(np.load(stored))

    @cached_property
    def _model(self) -> Any:
        from diffusers import AutoencoderKL

        model = AutoencoderKL.from_pretrained(
            self.folder, dtype=self.precision, local_files_only=True, low_cpu_mem_usage=False
        )
        return model.to(memory_format=torch.channels_last)

    @torch.no_grad()
    def _round_trip(self, pixels: np.ndarray) -> np.ndarray:
        levels = (torch.tensor(pixels)[None].permute(0, 3, 1, 2) / 127.5 - 1).to(self.precision)
        decoded = self._model(levels).sample[0].permute(1, 2, 0).float()
        return ((decoded + 1) * 127.5).round().clamp(0, 255).to(torch.uint8).contiguous().numpy()
