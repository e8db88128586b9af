"""Opens a Hugging Face encoder in PyTorch, with its own tokenizer, length limit and pooling."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file
from tokenizers import Tokenizer, normalizers, processors
from torch import Tensor, nn

from morrow.errors import InputError, first_line, is_out_of_resources, listing, quote
from morrow.features.source import MODULES
from morrow.features.words import special_tokens


def _weighted_mean(states: Tensor) -> Tensor:
    weights = torch.ones_like(states[:, :, :1]).cumsum(1)
    return (states * weights).sum(1) / weights.sum(1)


# Maps a sentence-transformers pooling mode to its legacy config key and a function of unpadded [batch, tokens, width].
_POOLINGS: dict[str, tuple[str, Callable[[Tensor], Tensor]]] = {
    "cls": ("cls_token", lambda x: x[:, 0]),
    "max": ("max_tokens", lambda x: x.amax(1)),
    "mean": ("mean_tokens", lambda x: x.mean(1)),
    "mean_sqrt_len_tokens": ("mean_sqrt_len_tokens", lambda x: x.sum(1) / torch.ones_like(x).sum(1).sqrt()),
    "weightedmean": ("weightedmean_tokens", _weighted_mean),
    "lasttoken": ("lasttoken", lambda x: x[:, -1]),
}
_BERT_LAYERS = ("bert", "roberta", "xlm-roberta", "camembert", "electra")  # the types that share BERT's layer layout


def open_network(folder: Path) -> Any:
    """Load the encoder in fp32, without running any code from its folder."""
    with _as_input_error(folder):
        for index in folder.glob("*.index.json"):
            for shard in set(_json(index, {})["weight_map"].values()):
                _inside(folder, shard)
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        has_decoder = config.is_encoder_decoder or config.model_type.endswith("t5")
        loader = transformers.AutoModelForTextEncoding if has_decoder else transformers.AutoModel
        network, loading = loader.from_pretrained(
            folder, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
        )
    if missing := sorted(name for name in loading["missing_keys"] if not name.startswith("pooler.")):
        raise InputError(f"The encoder in {folder} lacks the weights {listing(missing, 2)}. Give another --encoder.")
    return network.eval()


def open_pretrained(folder: Path, max_length: int) -> tuple[Any, Tokenizer, int]:
    """Return the network, its tokenizer, and the maximum number of tokens in a sequence."""
    network = open_network(folder)
    with _as_input_error(folder):
        wrapper = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        tokenizer = wrapper.backend_tokenizer
    if tokenizer.get_vocab_size() <= len(wrapper.all_special_tokens):
        raise InputError(f"The encoder in {folder} has no tokenizer. Save its tokenizer into the same folder.")
    sbert_config = _json(folder / "sentence_bert_config.json", {})
    if sbert_config.get("do_lower_case"):
        steps = [normalizers.Lowercase(), tokenizer.normalizer]
        tokenizer.normalizer = normalizers.Sequence([step for step in steps if step])
    tokenizer.no_padding()
    tokenizer.no_truncation()
    positions = getattr(network.config, "max_position_embeddings", max_length) - first_position(network)
    limits = [max_length, positions, wrapper.model_max_length, sbert_config.get("max_seq_length") or max_length]
    return network, tokenizer, min(limit for limit in limits if limit > 0)


def add_prompt(tokenizer: Tokenizer, folder: Path, limit: int) -> None:
    """Make the tokenizer put the encoder's own prompt before each text, as if it were among the special tokens."""
    before, after = special_tokens(tokenizer)
    prompt = tokenizer.encode(_own_prompt(folder).rstrip(), add_special_tokens=False).ids
    if prompt and len(before + prompt + after) < limit:
        parts = {"before": before + prompt, "after": after}
        tokens = [{"id": key, "ids": ids, "tokens": [*map(tokenizer.id_to_token, ids)]} for key, ids in parts.items()]
        tokenizer.post_processor = processors.TemplateProcessing(single="before $A after", special_tokens=tokens)


def _own_prompt(folder: Path) -> str:
    """Return the prompt for classification, or else the default one.

    An encoder that has a prompt even for documents has never seen a text without one, and gets that for queries.
    """
    config = _json(folder / "config_sentence_transformers.json", {})
    if not all(_json(path, {}).get("include_prompt", True) for path in folder.glob("*_Pooling/config.json")):
        return ""  # its pooling would have to leave the prompt's tokens out
    prompts = {name.lower(): prompt for name, prompt in (config.get("prompts") or {}).items()}
    always = bool(prompts.get("document") or prompts.get("passage"))
    names = ["classification", (config.get("default_prompt_name") or "").lower(), *["query"] * always]
    return next(filter(None, map(prompts.get, names)), "")


@contextmanager
def _as_input_error(folder: Path) -> Iterator[None]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # transformers has no error type of its own
        if is_out_of_resources(error):
            raise
        reason = first_line(error)
        raise InputError(f"The encoder in {folder} cannot be opened ({reason}). Give another --encoder.") from None


def first_position(network: Any) -> int:
    """Return the first token's position id. RoBERTa-style models start just after the padding id, and others at 0."""
    padding = getattr(getattr(network, "embeddings", None), "padding_idx", None)
    return 0 if padding is None else padding + 1


class SentenceEncoder(nn.Module):
    """The network with the sentence-transformers pooling and dense layers in its folder, or else mean pooling.

    `pooling` replaces both the folder's pooling and its dense layers. With `words`, token vectors are a second output.
    """

    def __init__(self, network: Any, folder: Path, pooling: str | None = None, words: bool = False) -> None:
        super().__init__()
        self.network, self.words = network, words
        self.poolings = [pooling or "mean"]
        self.after = nn.Sequential()
        for module in [] if pooling else _json(folder / MODULES, []):
            kind, subfolder = module["type"].rpartition(".")[2], _inside(folder, module["path"])
            config = _json(subfolder / "config.json", {})
            if kind in ("Pooling", "Dense") and not config:
                missing = f"{module['path']}/config.json"
                raise InputError(f"The encoder in {folder} lacks {missing}. Copy or download it again.")
            if {config.get(f"module_{end}_name") for end in ("input", "output")} - {None, "sentence_embedding"}:
                raise InputError(f"The encoder in {folder} has a token-level {kind} module. Give another --encoder.")
            if kind == "Pooling":
                legacy = [name for name, (key, _) in _POOLINGS.items() if config.get(f"pooling_mode_{key}")]
                modes = config.get("pooling_mode") or legacy or "mean"
                self.poolings = [modes] if isinstance(modes, str) else list(modes)
            elif kind == "Dense":
                self.after.append(Dense(subfolder, config))
            elif kind == "Normalize":
                self.after.append(Normalize())
            elif kind != "Transformer":
                raise InputError(f"The encoder in {folder} has a {kind} module. Give an --encoder without one.")
        if len(self.after) and isinstance(self.after[-1], Normalize):
            del self.after[-1]  # `forward` always normalises at the end
        if self.poolings == ["cls"] and not words and network.config.model_type in _BERT_LAYERS:
            # CLS pooling uses only the first token, so the last layer can skip the others after its attention.
            after_attention = network.encoder.layer[-1].attention.output
            after_attention.register_forward_pre_hook(lambda _, inputs: tuple(each[:, :1] for each in inputs))

    def forward(self, ids: Tensor) -> tuple[Tensor, ...]:
        """Map unpadded token ids [batch, tokens] to unit vectors [batch, width]."""
        states = self.network(input_ids=ids).last_hidden_state
        pooled = torch.cat([_POOLINGS[name][1](states) for name in self.poolings], dim=1)
        vectors = nn.functional.normalize(self.after(pooled), dim=1)
        return (vectors, states) if self.words else (vectors,)


class Dense(nn.Module):
    """A dense layer of sentence-transformers. A residual connection is projected if the widths differ."""

    def __init__(self, folder: Path, config: dict[str, Any]) -> None:
        super().__init__()
        inputs, outputs = config["in_features"], config["out_features"]
        self.linear = nn.Linear(inputs, outputs, config.get("bias", True))
        self.activation = getattr(nn, config.get("activation_function", "Tanh").rpartition(".")[2])()
        self.residual: nn.Module | None = None
        if config.get("use_residual"):
            self.residual = nn.Identity() if inputs == outputs else nn.Linear(inputs, outputs, bias=False)
        file = folder / "model.safetensors"
        weights = load_file(file) if file.exists() else torch.load(folder / "pytorch_model.bin", weights_only=True)
        renamed = {name.replace("activation_function", "activation"): each for name, each in weights.items()}
        self.load_state_dict(renamed)

    def forward(self, vectors: Tensor) -> Tensor:
        output = self.activation(self.linear(vectors))
        return output if self.residual is None else output + self.residual(vectors)


class Normalize(nn.Module):
    def forward(self, vectors: Tensor) -> Tensor:
        return nn.functional.normalize(vectors, dim=1)


def _inside(folder: Path, name: str) -> Path:
    if Path(name).anchor or ".." in Path(name).parts:
        raise InputError(f"The encoder in {folder} names {quote(name)}, outside its folder. Give another --encoder.")
    return folder / name


def _json(path: Path, default: Any) -> Any:
    return json.loads(path.read_bytes()) if path.exists() else default
