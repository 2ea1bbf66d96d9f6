"""In NumPy, the ops of conformance/grids/language.grid."""

import math

import numpy as np


def _delta_rule(queries, keys, values, betas, log_decays, state, lengths=None):
    queries, keys = (x.repeat(values.shape[1] // x.shape[1], 1) for x in (queries, keys))
    state, results = state.copy(), np.zeros_like(values)
    for batch, head, step in np.ndindex(values.shape[:3]):
        if lengths is not None and step >= lengths[batch]:
            continue
        at, held = (batch, head, step), state[batch, head]
        held *= np.exp(min(log_decays[at], 0))
        held += np.outer(keys[at], max(betas[at], 0) * (values[at] - keys[at] @ held))
        results[at] = queries[at] @ held
    return results, state


def _delta_block(mixed, projected, log_rates, bias, weights, state, mask=None, **options):
    batch, heads, depth, cols = state.shape
    mask = np.ones(mixed.shape[:2]) if mask is None else mask.astype(float)
    mask, channels = mask[..., None, None], options["num_k_heads"] * depth
    queries, keys, values = np.split(mixed, [channels, 2 * channels], -1)
    _, gates, betas, steps = np.split(projected, [-(cols + 2) * heads, -2 * heads, -heads], -1)
    queries, keys = (x.reshape(*mask.shape[:2], -1, depth) for x in (queries, keys))
    values, gates = (x.reshape(batch, -1, heads, cols) for x in (values, gates))

    def unit(x):
        return x / np.sqrt((x * x).sum(-1, keepdims=True) + options["eps"])

    betas = mask[..., 0] / (1 + np.exp(-betas))
    log_decays = -np.exp(log_rates) * np.logaddexp(0, steps + bias) * mask[..., 0]
    tokens = (unit(queries * mask) / math.sqrt(depth), unit(keys), values, betas, log_decays)
    tokens = (np.where(mask[..., 0] if x.ndim == 3 else mask, x, 0) for x in tokens)
    results, state = _delta_rule(*(x.swapaxes(1, 2) for x in tokens), state)
    results = results.swapaxes(1, 2)
    results = results / np.sqrt((results**2).mean(-1, keepdims=True) + options["norm_eps"])
    results = np.where(mask, results * weights * gates / (1 + np.exp(-gates)), 0)
    return results.reshape(batch, -1, heads * cols), state


def _gated_delta_update(*inputs, **options):
    return _delta_block(*inputs, **options) if options else _delta_rule(*inputs)


def _gelu(x, activation):
    if activation == "gelu":
        return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2
    return x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2


def _dequantized(steps, scales, depth):
    if steps.shape[-1] < depth:
        steps = np.stack([steps << 4 >> 4, steps >> 4], -1)
    return (steps.reshape(scales.size, -1) * scales.reshape(-1, 1)).reshape(*steps.shape[:3], -1)


def _experts(x, shares, chosen, *constants, model_dim, hidden_dim, activation="gelu", **_):
    *layers, scales = constants
    if len(layers) == 6:
        layers = map(_dequantized, layers[::2], layers[1::2], [model_dim, model_dim, hidden_dim])
    gate, up, down = (weights[:, :, 0] for weights in layers)
    result = np.zeros_like(x)
    for at, expert in np.ndenumerate(chosen):
        token = x[at[:-1]]
        hidden = _gelu(gate[:, expert] @ token, activation) * (up[:, expert] @ token)
        result[at[:-1]] += down[:, expert] @ hidden * shares[at] * scales.flat[expert]
    return result


def _hadamard(x, hadamard_size):
    """By butterflies."""
    y, half = x, 1
    while half < hadamard_size:
        first, second = y.reshape(-1, 2, half).swapaxes(0, 1)
        y, half = np.stack([first + second, first - second], 1), half * 2
    return y.reshape(x.shape) / math.sqrt(hadamard_size)


LANGUAGE = {
    "aeq.hadamard_rotation": _hadamard,
    "gated_delta_update": _gated_delta_update,
    "moe": _experts,
}
