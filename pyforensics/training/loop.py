"""The one training loop: seeded, resumable, with progress and validation."""

from __future__ import annotations

import json
import math
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from tqdm import tqdm

from pyforensics.architectures import build
from pyforensics.backends import Network
from pyforensics.errors import DeviceError, ModelError
from pyforensics.training.checkpoints import Part, load_checkpoint, save_checkpoint
from pyforensics.training.materials import NO_MATERIALS, Materials
from pyforensics.training.optimisers import optimisers_for
from pyforensics.training.photos import PhotoPool

SAVE_EVERY = 200  # steps
MAX_GRADIENT = 5.0


@dataclass(frozen=True, kw_only=True)
class Recipe:
    name: str
    network: dict[str, Any]
    steps: int
    learning_rate: float = 1e-3
    final_learning_rate: float = 1e-5
    warm_up: float = 0.03  # of a stage's steps
    weight_decay: float = 0.0
    clipped_gradients: bool = False
    orthogonal_updates: bool = False  # Muon in place of Adam, for the hidden weight matrices
    bfloat16: bool = False  # on a CPU, where it is faster only with AVX-512 BF16 or AMX; a GPU uses it unasked
    validations: int = 5
    validation_images: int = 120


class Task(ABC):
    """What differs between the models: data, loss, validation, and what inference needs to know."""

    kind: ClassVar[str]

    def __init__(
        self,
        recipe: Recipe,
        photos: PhotoPool,
        held_out: PhotoPool,
        seed: int,
        device: str,
        materials: Materials = NO_MATERIALS,
    ) -> None:
        if device == "auto":
            device = "cuda" if torch.cuda.is_available() else "cpu"
        elif device == "cuda" and not torch.cuda.is_available():
            raise DeviceError("PyTorch finds no CUDA device")
        self.recipe: Any = recipe
        self.materials = materials
        self.photos, self.held_out, self.seed, self.device = photos, held_out, seed, torch.device(device)
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False) if device == "cuda" else recipe.bfloat16
        self.precision = torch.bfloat16 if has_bfloat16 else torch.float32
        torch.manual_seed(seed)
        self.network = self.build_network().to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def build_network(self) -> torch.nn.Module:
        return build(self.kind, self.recipe.network)

    def autocast(self) -> torch.autocast:
        """For the network's forward pass; losses are taken in float32."""
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == torch.bfloat16)

    def run_network(self, *inputs: torch.Tensor) -> torch.Tensor:
        with self.autocast():
            return self.network(*inputs).float()

    @property
    def stages(self) -> list[int]:
        """The steps of each stage. The learning rate warms up and decays within each."""
        return [self.recipe.steps]

    @abstractmethod
    def loss(self, step: int, rng: np.random.Generator) -> torch.Tensor: ...

    @abstractmethod
    def validate(self) -> tuple[dict[str, float], dict[str, Any]]:
        """Figures on held-out photos, of which `score` picks the best checkpoint; and the settings for inference."""

    @abstractmethod
    def parts(self, settings: dict[str, Any]) -> list[Part]:
        """The bundles that the network becomes, its own kind first."""

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)

    def as_network(self) -> Network:
        @torch.no_grad()
        def run(*inputs: np.ndarray) -> list[np.ndarray]:
            return [self.network(*map(self.tensor, inputs)).contiguous().cpu().numpy()]

        return run


def learning_rate(task: Task, step: int) -> float:
    recipe = task.recipe
    for length in task.stages:
        if step < length:
            break
        step -= length
    warm = math.ceil(recipe.warm_up * length)
    if step < warm:
        return recipe.learning_rate * (step + 1) / warm
    decay = 0.5 + 0.5 * math.cos(math.pi * (step - warm) / max(length - warm - 1, 1))
    return recipe.final_learning_rate + (recipe.learning_rate - recipe.final_learning_rate) * decay


def train(task: Task, out: Path) -> Path:
    """Trains into `out`, going on from its `last.pt` if it has one, and returns the best checkpoint's path."""
    out.mkdir(parents=True, exist_ok=True)
    network, recipe, total = task.network, task.recipe, sum(task.stages)
    optimisers = optimisers_for(network, recipe.weight_decay, recipe.orthogonal_updates, task.precision)
    run = {"kind": task.kind, "recipe": asdict(recipe), "seed": task.seed, "photos": len(task.photos)}
    done, best = 0, -math.inf
    if (out / "last.pt").exists():
        last = load_checkpoint(out / "last.pt")
        if any(last[key] != value for key, value in run.items()):
            raise ModelError(f"{out} holds a run with another recipe, seed or photos: choose another folder")
        network.load_state_dict(last["weights"])
        for optimiser, saved in zip(optimisers, last["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        done, best = last["step"], last["best"]

    validate_at = {round(total * (i + 1) / recipe.validations) for i in range(recipe.validations)}
    losses = []
    progress = tqdm(range(done, total), initial=done, total=total, desc=task.kind, unit="step", disable=None)
    for step in progress:
        for group in (group for optimiser in optimisers for group in optimiser.param_groups):
            group["lr"] = learning_rate(task, step)
        network.train()
        loss = task.loss(step, np.random.default_rng([task.seed, 0, step]))
        network.zero_grad()
        loss.backward()
        if recipe.clipped_gradients:
            torch.nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT, foreach=True)
        for optimiser in optimisers:
            optimiser.step()
        losses.append(loss.item())
        progress.set_postfix(loss=f"{np.mean(losses[-50:]):.3f}", refresh=False)

        done = step + 1
        state = run | {"step": done, "weights": network.state_dict()}
        if done in validate_at:
            network.eval()
            figures, settings = task.validate()
            line = json.dumps(
                {"step": done} | {k: round(v, 4) for k, v in ({"loss": np.mean(losses)} | figures).items()}
            )
            losses.clear()
            progress.write(line)
            with (out / "log.jsonl").open("a") as log:
                print(line, file=log)
            if figures["score"] >= best:
                best = figures["score"]
                parts = [asdict(part) for part in task.parts(settings)]
                save_checkpoint(out / "best.pt", state | {"figures": figures, "parts": parts})
        if done in validate_at or done % SAVE_EVERY == 0:
            save_checkpoint(
                out / "last.pt", state | {"optimisers": [one.state_dict() for one in optimisers], "best": best}
            )
    return out / "best.pt"
