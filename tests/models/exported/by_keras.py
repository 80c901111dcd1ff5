"""Writes the keras_*.onnx beside it. They were made with TensorFlow 2.21 and tf2onnx 1.17."""

from functools import partial
from pathlib import Path

import keras
import tensorflow as tf
import tf2onnx
from keras import layers

GELU = partial(keras.activations.gelu, approximate=True)  # tf2onnx cannot convert the exact one


def segmenter(x):
    a = layers.Conv2D(8, 3, padding="same", activation="elu")(layers.Rescaling(0.5, -1)(x))
    b = layers.GroupNormalization(4)(layers.SeparableConv2D(8, 3, 2, "same", activation=GELU)(a))
    c = layers.Conv2D(8, 3, dilation_rate=2, padding="same")(layers.MaxPooling2D(3, 2, "same")(b))
    c = layers.DepthwiseConv2D(3, dilation_rate=2, padding="same")(
        layers.PReLU(shared_axes=[1, 2])(c)
    )
    larger = [layers.UpSampling2D(interpolation=mode)(c) for mode in ("bilinear", "nearest")]
    y = layers.Conv2DTranspose(8, 3, 2, "same")(layers.Concatenate()([*larger, b]))
    y = layers.LeakyReLU()(layers.BatchNormalization()(y)) + a
    y = layers.Resizing(40, 40)(layers.Cropping2D(1)(layers.ZeroPadding2D(2)(y)))
    return layers.Conv2D(3, 1, activation="softmax")(y), layers.GlobalMaxPooling2D()(y)


def text(x):
    y = layers.Embedding(50, 16, mask_zero=True)(x)
    y = layers.LayerNormalization()(y + layers.MultiHeadAttention(2, 8)(y, y, use_causal_mask=True))
    y = layers.LayerNormalization()(y + layers.Dense(16)(layers.Dense(32, activation=GELU)(y)))
    y = layers.AveragePooling1D(2)(layers.Conv1D(8, 3, padding="causal", activation="mish")(y))
    y = layers.Dense(4, activation="softplus")(layers.GlobalAveragePooling1D()(y))
    return layers.UnitNormalization()(y)


def write(build, shape, dtype):
    x = keras.Input(shape, dtype=dtype)
    model = keras.Model(x, build(x))
    for weight in model.weights:  # biases and slopes start at zero
        weight.assign(weight + keras.random.uniform(weight.shape, 0, 0.1))
    path = Path(__file__).with_name(f"keras_{build.__name__}.onnx")
    signature = [tf.TensorSpec(x.shape, dtype, name="x")]
    tf2onnx.convert.from_function(
        tf.function(lambda x: model(x)), signature, opset=15, output_path=path
    )


keras.utils.set_random_seed(0)
write(segmenter, (32, 32, 3), "float32")
write(text, (12,), "int32")
