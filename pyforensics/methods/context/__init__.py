"""Context: does every part belong in this scene? It rests on DINOv2's features (Oquab et al., 2023)."""

from pyforensics.methods.context.method import Context, network_input

__all__ = ["Context", "network_input"]
