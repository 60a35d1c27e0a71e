"""OWL-ViT's text model: from a name to the weights of its label."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import CLIPTokenizer, OwlViTTextConfig, OwlViTTextModel

from ..store.owlvit import MERGES, VOCABULARY
from .owlvit import EMBEDDING_WIDTH, pretrained

# A name's weights are the mean of these. The bare name alone scores close-ups far too low, but the mean
# with it gains 2 AP50 on VOC's training photos over the best single prompt.
PROMPTS = ("{}", "a {}", "a photo of a {}", "a photo of the {}.")
MAX_TOKENS = 16  # the text model has no more positions


class TextModel(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.text_model = OwlViTTextModel(OwlViTTextConfig()).text_model
        self.text_projection = nn.Linear(EMBEDDING_WIDTH, EMBEDDING_WIDTH, bias=False)

    def forward(self, tokens: Tensor) -> Tensor:
        """Return (N, 512) unit embeddings. Attention is causal, so padding at the end needs no mask."""
        return F.normalize(self.text_projection(self.text_model(tokens).pooler_output), dim=1)


class NameEncoder:
    def __init__(self, folder: Path) -> None:
        files = (str(folder / name) for name in (VOCABULARY, MERGES))
        self.tokenizer = CLIPTokenizer(*files, split_special_tokens=True)
        self.model = pretrained(TextModel, folder)

    def __call__(self, names: Sequence[str]) -> np.ndarray:
        """Return the (K, 512) embedding of each name."""
        prompts = [torch.tensor(tokens) for name in names for tokens in self._tokenized(name)]
        with torch.no_grad():
            embeddings = self.model(nn.utils.rnn.pad_sequence(prompts, batch_first=True))
        return F.normalize(embeddings.view(len(names), len(PROMPTS), -1).mean(dim=1), dim=1).numpy()

    def _tokenized(self, name: str) -> list[list[int]]:
        words = name.replace("_", " ")
        prompts = self.tokenizer([prompt.format(words) for prompt in PROMPTS]).input_ids
        if (excess := max(map(len, prompts)) - MAX_TOKENS) > 0:
            length = len(self.tokenizer.tokenize(words))
            raise ValueError(
                f"the name {name!r} is too long: it has {length} tokens, and the limit is {length - excess}. "
                "Use a few English words, such as 'red mug'"
            )
        return prompts
