"""An untrained BERT that knows only the words it is given, for work without a download."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from transformers import BertConfig, BertModel, BertTokenizer

SPECIAL = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
TINY = {
    "hidden_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 64,
    "max_position_embeddings": 128,
}


def write_blank_bert(folder: Path, words: Iterable[str], shape: dict[str, Any] = TINY) -> Path:
    """`shape` holds what differs from BERT-base."""
    vocabulary = {token: number for number, token in enumerate([*SPECIAL, *words])}
    BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        config = BertConfig(vocab_size=len(vocabulary), **shape)
        BertModel(config, add_pooling_layer=False).save_pretrained(folder)
    return folder
