"""Logistic regression that departs from a prior only as far as its examples ask."""

import torch
from torch import Tensor

ITERATIONS = 40


def fit_softmax(features: Tensor, prior: Tensor, targets: Tensor, weights: Tensor, penalty: float) -> Tensor:
    """Return the (D, K) matrix W for which softmax(prior + features @ W) best predicts the (N, K) targets.

    The loss is the cross-entropy of each row times its (N,) weight, plus penalty / 2 times |W|².
    """
    matrix = torch.zeros(features.shape[1], targets.shape[1])

    def loss() -> float:
        log_predicted = (prior + features @ matrix).log_softmax(dim=1)
        errors = (log_predicted.exp() - targets) * weights[:, None]
        matrix.grad = penalty * matrix + (errors.T @ features).T
        return float(penalty / 2 * matrix.square().sum() - weights @ (targets * log_predicted).sum(dim=1))

    torch.optim.LBFGS(
        [matrix], max_iter=ITERATIONS, history_size=10, tolerance_change=1e-3, line_search_fn="strong_wolfe"
    ).step(loss)
    return matrix


def fit_sigmoid(features: Tensor, prior: Tensor, targets: Tensor, weights: Tensor, penalty: float) -> Tensor:
    """The same for (N,) logits and targets from 0 to 1: return (D,) weights."""
    logits, classes = torch.stack([prior, torch.zeros_like(prior)], 1), torch.stack([targets, 1 - targets], 1)
    # The two columns come out as w / 2 and -w / 2, which halves their squared norm.
    present, absent = fit_softmax(features, logits, classes, weights, 2 * penalty).T
    return present - absent
