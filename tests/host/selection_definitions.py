"""Non-max suppression in NumPy, as TensorFlow defines it."""

import numpy as np


def _overlap(a, b):
    (low_a, high_a), (low_b, high_b) = np.sort(np.reshape([a, b], (2, 2, 2)), axis=1)
    both = np.prod(np.maximum(np.minimum(high_a, high_b) - np.maximum(low_a, low_b), 0))
    return both and both / (np.prod(high_a - low_a) + np.prod(high_b - low_b) - both)


def suppress(boxes, scores, most, most_overlap, least_score):
    """The positions of the picks. Of equal scores, the first comes first."""
    picks = []
    for i in np.argsort(-scores, kind="stable"):
        if len(picks) == most or not scores[i] > least_score:
            break
        if not any(_overlap(boxes[i], boxes[j]) > most_overlap for j in picks):
            picks.append(int(i))
    return picks


def combined_suppression(boxes, scores, each, total, *limits, pad_per_class, clip_boxes):
    batch, _, classes = scores.shape
    boxes = np.broadcast_to(boxes, (*scores.shape, 4))
    size = int(min(total, each * classes) if pad_per_class else total)
    table, counts = np.zeros((batch, size, 6)), []
    for image in range(batch):
        found = [
            [*boxes[image, i, label], scores[image, i, label], label]
            for label in range(classes)
            for i in suppress(boxes[image, :, label], scores[image, :, label], each, *limits)
        ]
        best = sorted(found, key=lambda row: -row[4])[:size]
        table[image, : len(best)] = np.reshape(best, (-1, 6))
        counts.append(len(best))
    corners = np.clip(table[..., :4], 0, 1) if clip_boxes else table[..., :4]
    return corners, table[..., 4], table[..., 5], np.array(counts)
