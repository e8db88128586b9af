"""The joint model of Gaspers et al., section 3.2, for any BERT-like encoder."""

from typing import Any

from torch import Tensor, nn

from morrow.features.pretrained import first_position
from morrow.learners.finetune.batches import Batch
from morrow.learners.finetune.crf import CRF

INTENT_DROPOUT, SLOT_DROPOUT, MONTH_DROPOUT = 0.5, 0.2, 0.5
OUTPUT_LAYERS = ("intent.6.", "slot.6.")  # how the names of the two heads' last weights begin
# These architectures accept a token-to-token attention mask and explicit position ids, which packing needs.
PACKABLE = ("bert", "distilbert", "roberta", "xlm-roberta", "camembert", "electra", "modernbert")


def decoder(inputs: int, width: int, outputs: int, dropout: float) -> nn.Sequential:
    """Return two dense GELU layers with dropout, followed by a linear output layer."""
    layers: list[nn.Module] = []
    for size in (inputs, width):
        dense = nn.Linear(size, width)
        nn.init.xavier_uniform_(dense.weight)
        layers += [dense, nn.GELU(), nn.Dropout(dropout)]
    return nn.Sequential(*layers, nn.Linear(width, max(outputs, 1)))


def reversed_gradient(vectors: Tensor, scale: Tensor) -> Tensor:
    """Return the same values, with their gradient multiplied by `-scale` (Ganin and Lempitsky, 2015)."""
    return vectors.detach() - scale * (vectors - vectors.detach())


class JointNetwork(nn.Module):
    def __init__(
        self, encoder: Any, labels: int, slots: int, months: int, width: int | None, intent_dropout: float
    ) -> None:
        """If `months` is above zero, add an auxiliary head with that many classes. `forward` never uses it."""
        super().__init__()
        hidden = encoder.config.hidden_size
        if hasattr(encoder, "pooler"):
            encoder.pooler = None
        encoder.set_attn_implementation("sdpa")  # other implementations add a boolean mask to the scores, or ignore it
        self.encoder, self.labels, self.slots = encoder, labels, slots
        self.intent = decoder(hidden, width or hidden, labels, intent_dropout)
        self.slot = decoder(hidden, width or hidden, 2 * slots + 1, SLOT_DROPOUT)
        self.crf = CRF(slots)
        self.month = decoder(hidden, width or hidden, months, MONTH_DROPOUT) if months else None

    def forward(self, ids: Tensor) -> tuple[Tensor, ...]:
        """Map unpadded ids to label logits, emissions [texts, tokens, tags], text vectors and token vectors."""
        states = self.encoder(input_ids=ids).last_hidden_state
        emissions = self.slot(states) if self.slots else states[:, :, :1]
        pooled = states.amax(1)
        return self.intent(pooled), emissions, pooled, states

    def encode(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the token vectors [rows * tokens, width], and each example's max-pooled vector."""
        mask: Any = (batch.owners[:, :, None] == batch.owners[:, None, :])[:, None]
        config = self.encoder.config
        if config.model_type == "modernbert":
            near = (batch.positions[:, :, None] - batch.positions[:, None, :]).abs() <= config.local_attention // 2
            mask = {"full_attention": mask, "sliding_attention": mask & near[:, None]}
        positions = batch.positions + first_position(self.encoder)
        output = self.encoder(input_ids=batch.ids, attention_mask=mask, position_ids=positions)
        states = output.last_hidden_state.flatten(0, 1)
        return states, nn.functional.embedding(batch.tokens, states).max(1).values

    def intent_loss(self, sentences: Tensor, batch: Batch) -> Tensor:
        if not self.labels:
            return sentences.new_zeros(())
        logits = self.intent(sentences).float()
        losses = nn.functional.cross_entropy(logits, batch.labels, ignore_index=-1, reduction="none")
        return (losses * batch.weights * batch.label_shares).mean()

    def slot_loss(self, states: Tensor, batch: Batch) -> Tensor:
        """Return the CRF's loss, with each word represented by its first token."""
        if not self.slots:
            return states.new_zeros(())
        emissions = nn.functional.embedding(batch.word_starts, self.slot(states).float())
        return (self.crf(emissions, batch.tags, batch.lengths) * batch.weights).mean()

    def month_loss(self, sentences: Tensor, batch: Batch) -> Tensor:
        assert self.month is not None
        losses = nn.functional.cross_entropy(self.month(sentences).float(), batch.month_classes, reduction="none")
        return (losses * batch.label_shares).mean()
