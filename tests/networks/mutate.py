"""Loads and runs mutated ONNX files: mutate.py FIRST_SEED LAST_SEED.

Each must run, or be refused with ValueError or TypeError. A crash, a hang, another exception or
memory past the cap ends the process, after the seed that it printed last.
"""

import faulthandler
import random
import sys
import warnings

import numpy as np

import ukern
from ukern.harness.draws import Draw
from ukern.harness.operators.networks.drawing import draw_model

SECONDS_EACH = 60  # generous, for emulators
MAX_BYTES = 1 << 22
INTEGERS = 0, 1, -1, 2, 3, -5, 7, 64, 65536, 2**31 - 1, 2**31, 2**62, -(2**63)
FLOATS = 0.0, -1.0, 1e-45, 3e38, float("inf"), float("nan")


def fields(message):
    """(message, field) for every field that is set, at any depth."""
    for field, value in message.ListFields():
        yield message, field
        if field.message_type:
            for child in [value] if hasattr(value, "ListFields") else value:
                yield from fields(child)


def changed(rng, value, words):
    if isinstance(value, str):
        return rng.choice(words)
    if isinstance(value, bytes):
        number = rng.choice([np.int64(rng.choice(INTEGERS)), np.float32(rng.choice(FLOATS))])
        at = rng.randrange(len(value) // number.nbytes + 1) * number.nbytes
        return (value[:at] + number.tobytes() + value[at + number.nbytes :])[: len(value)]
    return rng.choice(FLOATS if isinstance(value, float) else INTEGERS)


def mutate_field(rng, proto):
    words = ["", *[word for node in proto.graph.node for word in (node.op_type, *node.output)]]
    message, field = rng.choice(list(fields(proto)))
    value = getattr(message, field.name)
    try:
        if rng.random() < 0.1 or hasattr(value, "ListFields"):
            message.ClearField(field.name)
        elif not hasattr(value, "append"):
            setattr(message, field.name, changed(rng, value, words))
        elif field.message_type or rng.random() < 0.3:
            at = rng.randrange(len(value))
            value.append(value[at]) if rng.random() < 0.5 else value.pop(at)
        else:
            at = rng.randrange(len(value))
            value[at] = changed(rng, value[at], words)
    except ValueError:  # the field cannot hold that number
        pass


def mutated(seed):
    rng, (proto, x, *_) = random.Random(seed), draw_model(Draw.seeded(seed))
    if seed % 4:
        for _ in range(rng.randint(1, 3)):
            mutate_field(rng, proto)
        return proto.SerializeToString(), x.shape
    data = bytearray(proto.SerializeToString())
    data[rng.randrange(min(len(data), 1500))] = rng.randrange(256)
    return bytes(data), x.shape


def main(first, last):
    warnings.simplefilter("error")
    ran = 0
    for seed in range(first, last):
        print(seed, file=sys.stderr, flush=True)
        faulthandler.dump_traceback_later(SECONDS_EACH, exit=True)
        data, shape = mutated(seed)
        try:
            model = ukern.load(data, max_bytes=MAX_BYTES)
            model(*[np.ones(shape, port.dtype) for port in model.inputs])
            ran += 1
        except (ValueError, TypeError):
            pass
    return ran


if __name__ == "__main__":
    print(main(*map(int, sys.argv[1:])))
