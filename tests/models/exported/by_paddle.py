"""Writes the paddle_*.onnx beside it. They were made with paddle2onnx 2.1."""

from pathlib import Path
from tempfile import TemporaryDirectory

import paddle
import paddle2onnx
from paddle import nn
from paddle.nn import functional


class Segmenter(nn.Layer):
    def __init__(self):
        super().__init__()
        self.down = nn.Sequential(nn.Conv2D(3, 8, 3, 2, 1), nn.BatchNorm2D(8), nn.Hardswish())
        self.up = nn.Sequential(nn.Conv2DTranspose(8, 8, 2, 2), nn.GroupNorm(2, 8), nn.PReLU(8))
        self.side = nn.Sequential(nn.InstanceNorm2D(8), nn.Mish())

    def forward(self, x):
        y = self.down(x)
        near = self.side(functional.interpolate(y, [32, 32], mode="nearest"))
        pooled = functional.adaptive_avg_pool2d(y, 2)
        wide = functional.swish(functional.interpolate(pooled, [32, 32], mode="bilinear"))
        y = paddle.concat([self.up(y), near, wide], 1)
        return functional.softmax(functional.pixel_shuffle(y, 2), 1), paddle.argmax(y, 1)


class Text(nn.Layer):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(50, 16, padding_idx=0)
        self.layer = nn.TransformerEncoderLayer(16, 2, 32, activation="gelu")

    def forward(self, x):
        mask = ((x == 0).astype("float32") * -1e4).unsqueeze([1, 2])
        return functional.normalize(self.layer(self.table(x), mask).mean(1))


def write(model, shape, dtype, opset):
    model.eval()
    path = Path(__file__).with_name(f"paddle_{type(model).__name__.lower()}.onnx")
    with TemporaryDirectory() as folder:
        paddle.jit.save(model, f"{folder}/m", [paddle.static.InputSpec([None, *shape], dtype, "x")])
        saved = f"{folder}/m.json", f"{folder}/m.pdiparams"
        paddle2onnx.export(*saved, str(path), opset_version=opset, optimize_tool="None")


paddle.seed(0)
write(Text(), [12], "int64", 13)
write(Segmenter(), [3, 32, 32], "float32", 11)
