"""Tiny encoders with random weights, built without the network."""

import string

import torch
import transformers
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

import morrow

SPECIAL = ["[CLS]", "[PAD]", "[SEP]", "[UNK]"]
ARCHITECTURES = ["bert", "distilbert", "roberta", "xlm-roberta", "modernbert"]


def tokenizer():
    """Uncased tokens: common words whole, and anything else letter by letter."""
    words = {word for row in morrow.simulate(months=1, rows_per_month=60) for word in row["text"].split()}
    letters = [*string.ascii_lowercase, *string.digits, *"'[].,播放周杰伦林俊打开灯"]
    tokens = dict.fromkeys([*SPECIAL, *letters, *(f"##{letter}" for letter in letters), *sorted(words)])
    made = Tokenizer(models.WordPiece({token: place for place, token in enumerate(tokens)}, unk_token="[UNK]"))
    made.normalizer = normalizers.BertNormalizer(lowercase=True)
    made.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    made.post_processor = processors.TemplateProcessing("[CLS] $A [SEP]", special_tokens=[("[CLS]", 0), ("[SEP]", 2)])
    return made


def encoder(folder, architecture="bert", width=32, seed=0, tokens=None, **more):
    tokens = tokens or tokenizer()
    sizes = {"hidden_dim": 2 * width} if architecture == "distilbert" else {"intermediate_size": 2 * width}
    if architecture == "modernbert":
        sizes |= {"local_attention": 4, "cls_token_id": 0, "sep_token_id": 2, "bos_token_id": 0, "eos_token_id": 2}
    config = transformers.AutoConfig.for_model(
        architecture,
        vocab_size=tokens.get_vocab_size(),
        hidden_size=width,
        num_hidden_layers=2 if architecture == "modernbert" else 1,
        num_attention_heads=2,
        max_position_embeddings=64,
        pad_token_id=1,
        **sizes,
        **more,
    )
    torch.manual_seed(seed)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    names = dict(zip(["cls_token", "pad_token", "sep_token", "unk_token"], SPECIAL, strict=True))
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokens, **names).save_pretrained(folder)
    return str(folder)
