"""An untrained BERT that knows only the words it is given, for work without a download."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from transformers import BertConfig, BertModel, BertTokenizer

SPECIAL = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
TINY = {
    "vocab_size": 128,
    "hidden_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 64,
    "max_position_embeddings": 128,
}


def write_blank_bert(folder: Path, words: Iterable[str]) -> Path:
    """A tiny one, with its weights."""
    config = write_blank_tokenizer(folder, words, **TINY)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        BertModel(config, add_pooling_layer=False).save_pretrained(folder)
    return folder


def write_blank_tokenizer(folder: Path, words: Iterable[str], **shape: Any) -> BertConfig:
    """The tokenizer and the configuration. `shape` holds what differs from BERT-base."""
    config = BertConfig(**shape)
    tokens = islice([*SPECIAL, *words], config.vocab_size)
    BertTokenizer(vocab={token: n for n, token in enumerate(tokens)}).save_pretrained(folder)
    config.save_pretrained(folder)
    return config
