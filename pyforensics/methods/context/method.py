"""Shows the upright, reduced picture to the network, and moves its answer onto the cell grid."""

from __future__ import annotations

import math

import numpy as np
from PIL import Image

from pyforensics.backends import downloaded
from pyforensics.logits import logistic
from pyforensics.methods.base import Finding, Method
from pyforensics.methods.scene import Scene

TOKEN = 14  # pixels of the reduced picture
TOKENS = 384  # for any photo; 250 found clearly less, and the time grows faster than their number
MIN_SIDE, MAX_SIDE = 4, 96  # tokens
FEATURES = 24
OVERSAMPLING = 3  # a large photo is thinned to this many times the reduced size before it is filtered


def token_shape(height: int, width: int) -> tuple[int, int]:
    rows = int(np.clip(round(math.sqrt(TOKENS * height / width)), MIN_SIDE, MAX_SIDE))
    return rows, int(np.clip(round(TOKENS / rows), MIN_SIDE, MAX_SIDE))


def network_input(scene: Scene) -> np.ndarray:
    """uint8 levels as float32 (1, rows, columns, 3 * TOKEN * TOKEN): each token's pixels, colour by colour."""
    height, width = scene.grid.height, scene.grid.width
    rows, columns = token_shape(height, width)
    stride = max(1, min(height // rows, width // columns) // (OVERSAMPLING * TOKEN))
    thinned = Image.fromarray(scene.host_pixels[stride // 2 :: stride, stride // 2 :: stride])
    reduced = thinned.resize((columns * TOKEN, rows * TOKEN), Image.Resampling.BICUBIC)
    upright = scene.display.apply(np.asarray(reduced))
    rows, columns = upright.shape[0] // TOKEN, upright.shape[1] // TOKEN
    tokens = upright.reshape(rows, TOKEN, columns, TOKEN, 3).transpose(0, 2, 4, 1, 3)
    return tokens.astype(np.float32, order="C").reshape(1, rows, columns, -1)


class Context(Method):
    name = "context"
    caption = "Context: what does not fit the scene"
    has_weights = True
    trained_with_fusion = True
    feature_names = tuple(f"learnt_{index}" for index in range(FEATURES))
    score_names = ("peak",)
    relative_cost = 4

    def find(self, scene: Scene) -> Finding:
        with scene.timed("context.front_end"):
            tokens = scene.backend.upload(network_input(scene))
        with scene.timed("context.network"):
            features, logits = (output[0] for output in downloaded(scene.backend, *self.model.network(tokens)))
        with scene.timed("context.map"):
            suspicion = logistic(_on_grid(scene, logits)[0])
            named = dict(zip(self.feature_names, _on_grid(scene, features), strict=True))
        shown = suspicion * scene.assessed
        return Finding(
            shown, scene.assessed, {"peak": float(shown.max())}, named, details={"tokens": [*logits.shape[:2]]}
        )


def _on_grid(scene: Scene, output: np.ndarray) -> list[np.ndarray]:
    """The network gives (rows, columns, 2, 2, channels): four values for each token of the upright picture."""
    rows, columns = output.shape[:2]
    stored = scene.display.undo(output.swapaxes(1, 2).reshape(2 * rows, 2 * columns, -1))
    return [scene.grid.stretch(plane) for plane in stored.transpose(2, 0, 1)]
