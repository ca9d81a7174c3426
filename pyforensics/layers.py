"""Building blocks that several networks use."""

from torch import Tensor, nn
from torch.nn import functional

LEVELS_A_UNIT = 16  # training keeps its inputs as int8,
INPUT_LIMIT = 127 / LEVELS_A_UNIT  # so networks clamp theirs to the same range


def convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1, relu: bool = True) -> nn.Sequential:
    layers = [nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)]
    return nn.Sequential(*layers, *[nn.ReLU(inplace=True)] * relu)


def dense(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU(inplace=True))


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = convolution(width, width, relu=False)

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(x + self.body(x))
