"""A small Llama with seeded weights, spelled as litert-torch exports one, and again in NumPy."""

import numpy as np

from litegpu import model_file
from litegpu.model_builder import ModelBuilder
from support import floats

WORDS, HEADS, KEY_HEADS, DEPTH, HIDDEN, LENGTH = 258, 6, 2, 16, 64, 80
WIDTH, GROUP, HALF = HEADS * DEPTH, HEADS // KEY_HEADS, DEPTH // 2
FREQUENCIES = (1e4 ** -(np.arange(HALF) / HALF)).astype(np.float32)
EMBEDDING, HEAD = floats(WORDS, WIDTH, seed=100), floats(WORDS, WIDTH, seed=101)


def layer_weights(layer):
    shapes = {
        "q": (WIDTH, WIDTH),
        "k": (KEY_HEADS * DEPTH, WIDTH),
        "v": (KEY_HEADS * DEPTH, WIDTH),
        "o": (WIDTH, WIDTH),
        "gate": (HIDDEN, WIDTH),
        "up": (HIDDEN, WIDTH),
        "down": (WIDTH, HIDDEN),
    }
    return {
        name: floats(*shape, seed=10 * layer + i) / 4
        for i, (name, shape) in enumerate(shapes.items())
    }


def next_logits(tokens, layers):
    """With no cache, in float64."""
    count = len(tokens)
    turns = np.exp(1j * np.arange(count)[:, None] * FREQUENCIES)

    def norm(x):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6)

    def heads(x):
        split = x.reshape(count, -1, DEPTH).swapaxes(0, 1)
        return split.repeat(HEADS // len(split), 0)

    def rotate(x):
        turned = (x[..., :HALF] + 1j * x[..., HALF:]) * turns
        return np.concatenate([turned.real, turned.imag], -1)

    x = EMBEDDING[tokens].astype(np.float64)
    for w in map(layer_weights, range(layers)):
        q, k, v = (heads(norm(x) @ w[name].T) for name in "qkv")
        shares = np.tril(np.exp(rotate(q) @ rotate(k).mT / np.sqrt(DEPTH)))
        mixed = shares / shares.sum(-1, keepdims=True) @ v
        x = x + mixed.swapaxes(0, 1).reshape(count, -1) @ w["o"].T
        gate, up = norm(x) @ w["gate"].T, norm(x) @ w["up"].T
        x = x + gate / (1 + np.exp(-gate)) * up @ w["down"].T
    return norm(x[-1]) @ HEAD.T


class _Signature(ModelBuilder):
    def __init__(self, parent, count):
        super().__init__(parent)
        self.count = count

    def reshape(self, x, *shape, dtype="float32"):
        return self.op("RESHAPE", x, list(shape), shape=shape, dtype=dtype)

    def transpose(self, x, *order):
        return self.op("TRANSPOSE", x, list(order), shape=np.take(self.shape(x), order))

    def concat(self, parts, axis, dtype="float32"):
        shape = self.shape(parts[0])
        shape[axis] = sum(self.shape(part)[axis] for part in parts)
        return self.op("CONCATENATION", *parts, axis=axis, shape=shape, dtype=dtype)

    def linear(self, x, weights):
        return self.op("FULLY_CONNECTED", x, weights, None, shape=[self.count, len(weights)])

    def norm(self, x):
        mean = self.op("MEAN", self.op("MUL", x, x), [1], keep_dims=True, shape=[self.count, 1])
        return self.op("MUL", x, self.op("RSQRT", self.op("ADD", mean, [1e-6])))

    def heads(self, x):
        split = self.reshape(x, 1, self.count, self.shape(x)[1] // DEPTH, DEPTH)
        return self.transpose(split, 0, 2, 1, 3)

    def rotate(self, x, position):
        """Each call computes its angles, as each `odml.rope` does."""
        column = self.reshape(self.op("CAST", position), self.count, 1)
        angles = self.concat([self.op("MUL", column, FREQUENCIES, shape=[self.count, HALF])] * 2, 1)
        shape = [*self.shape(x)[:3], HALF]
        first, second = (self.op("SLICE", x, [0, 0, 0, at], shape, shape=shape) for at in (0, HALF))
        turned = self.concat([self.op("MUL", second, [-1.0]), first], 3)
        cosines, sines = self.op("COS", angles), self.op("SIN", angles)
        return self.op("ADD", self.op("MUL", x, cosines), self.op("MUL", turned, sines))

    def starts(self, position, axis):
        starts = [self.constant([0])] * 4
        starts[axis] = self.op("SLICE", position, [0], [1], shape=[1], dtype="int32")
        return self.concat(starts, 0, "int32")

    def attend(self, q, keys, values, mask):
        rows = [1, KEY_HEADS, GROUP * self.count]
        q = self.reshape(self.op("MUL", q, [DEPTH**-0.5]), *rows, DEPTH)
        scores = self.op("BATCH_MATMUL", q, keys, adj_y=True, shape=[*rows, LENGTH])
        shares = self.op("SOFTMAX", self.op("ADD", scores, self.concat([mask] * GROUP, 2)), beta=1)
        mixed = self.op("BATCH_MATMUL", shares, values, adj_y=True, shape=[*rows, DEPTH])
        by_token = self.transpose(self.reshape(mixed, 1, HEADS, self.count, DEPTH), 0, 2, 1, 3)
        return self.reshape(by_token, self.count, WIDTH)

    def define(self, name, layers):
        tokens = self.input([1, self.count], "int32", name="tokens")
        position = self.input([self.count], "int32", name="input_pos")
        mask = self.input([1, 1, self.count, LENGTH], name="mask")
        words = self.reshape(tokens, self.count, dtype="int32")
        x = self.op("EMBEDDING_LOOKUP", words, EMBEDDING, shape=[self.count, WIDTH])
        key_starts, value_starts = self.starts(position, 2), self.starts(position, 3)
        outputs = {}
        for layer in range(layers):
            w, normed = layer_weights(layer), self.norm(x)
            q, k, v = (self.heads(self.linear(normed, w[name])) for name in "qkv")
            keys = self.input([1, KEY_HEADS, LENGTH, DEPTH], name=f"kv_cache_k_{layer}")
            values = self.input([1, KEY_HEADS, DEPTH, LENGTH], name=f"kv_cache_v_{layer}")
            keys = self.op("DYNAMIC_UPDATE_SLICE", keys, self.rotate(k, position), key_starts)
            v = self.transpose(v, 0, 1, 3, 2)
            values = self.op("DYNAMIC_UPDATE_SLICE", values, v, value_starts)
            outputs |= {f"kv_cache_k_{layer}": keys, f"kv_cache_v_{layer}": values}
            mixed = self.attend(self.rotate(q, position), keys, values, mask)
            x = self.op("ADD", x, self.linear(mixed, w["o"]))
            normed = self.norm(x)
            gate = self.linear(normed, w["gate"])
            gate = self.op("MUL", gate, self.op("LOGISTIC", gate))
            gated = self.op("MUL", gate, self.linear(normed, w["up"]))
            x = self.op("ADD", x, self.linear(gated, w["down"]))
        outputs["logits"] = self.linear(self.norm(x), HEAD)
        self.finish(*outputs.values(), signature=name)
        signature = self.model.signatureDefs[-1]
        for port in signature.inputs:
            port.name = self.graph.tensors[port.tensorIndex].name
        for port, label in zip(signature.outputs, outputs, strict=True):
            port.name = label


def build(layers, prefill=12):
    decode = _Signature(None, 1)
    decode.define("decode", layers)
    _Signature(decode, prefill).define(f"prefill_{prefill}", layers)
    return model_file.pack(decode.model)
