"""What the open model sees in a photo before it is given any name, and the scores that names then get."""

from dataclasses import dataclass

import numpy as np

from .backends import Backend


@dataclass(frozen=True, eq=False)
class Cells:
    """One photo's 24 x 24 cells, row by row. `Cells(**vars(cells))` is a copy, so they store as a dict."""

    boxes: np.ndarray  # (576, 4) normalised xyxy, not clipped
    features: np.ndarray  # (576, 768) float16: the trunk's output, to learn from; scores do not read it
    embeddings: np.ndarray  # (576, 512) float16 unit vectors, in the space of the names
    shift: np.ndarray  # (576, 1)
    scale: np.ndarray  # (576, 1)

    def logits(self, label_weights: np.ndarray) -> np.ndarray:
        """Return the (576, K) logits of K names. No name changes those of another."""
        # einsum stays on this thread, where BLAS would start threads that spin beside the network's.
        similarity = np.einsum("ce,ke->ck", self.embeddings.astype(np.float32), label_weights)
        return (similarity + self.shift) * self.scale

    def scores(self, label_weights: np.ndarray) -> np.ndarray:
        """Return the (576, K) scores, from 0 to 1."""
        return np.exp(-np.logaddexp(0, -self.logits(label_weights)))

    def decode(self, label_weights: np.ndarray) -> list[np.ndarray]:
        """Return boxes, scores and objectness, as the graph of any other model gives them."""
        scores, side = self.scores(label_weights), round(len(self.boxes) ** 0.5)
        return [self.boxes.astype(np.float32)[None], scores[None], scores.max(axis=1).reshape(1, side, side)]


def read_cells(backend: Backend, pixels: np.ndarray) -> Cells:
    """Run the graph that ends before the names on (1, size, size, 3) pixels."""
    [boxes], [features], [embeddings], [shift], [scale] = backend(pixels)
    return Cells(boxes, features.astype(np.float16), embeddings.astype(np.float16), shift, scale)


class Named:
    """The backend of the open model: the graph that ends before the names, and then the names."""

    def __init__(self, backend: Backend, label_weights: np.ndarray) -> None:
        self.backend, self.label_weights = backend, label_weights
        self.name, self.precision = backend.name, backend.precision

    def __call__(self, pixels: np.ndarray) -> list[np.ndarray]:
        return read_cells(self.backend, pixels).decode(self.label_weights)
