"""An embedding table of which only some rows are optimised."""

import torch
from torch import Tensor, nn


class TrimmedTable(nn.Module):
    """The rows in `touched` are trained, and all others keep their pretrained values."""

    whole: Tensor  # the pretrained table, which is shared between models and never changed
    row_of_id: Tensor  # each token id's index in the trained `rows`, or -1
    touched: Tensor  # the token ids that are trained

    def __init__(self, whole: Tensor, touched: Tensor, extra: int) -> None:
        """The `extra` ids after the table's end are new tokens, which start as the mean embedding."""
        super().__init__()
        row_of_id = torch.full((len(whole) + extra,), -1)
        row_of_id[touched] = torch.arange(len(touched))
        for name, tensor in (("whole", whole), ("row_of_id", row_of_id), ("touched", touched)):
            self.register_buffer(name, tensor, persistent=False)
        self.rows = nn.Parameter(whole[touched.clamp(max=len(whole) - 1)])
        if extra:
            self.rows.data[touched >= len(whole)] = whole.mean(0)

    def forward(self, ids: Tensor) -> Tensor:
        indices = self.row_of_id[ids]
        trained = nn.functional.embedding(indices.clamp(min=0), self.rows)
        return torch.where(indices[..., None] >= 0, trained, self.whole[ids.clamp(max=len(self.whole) - 1)])

    def merged(self) -> nn.Embedding:
        """Return the full table with the trained rows written back, since later texts may use any token."""
        table = nn.functional.pad(self.whole, (0, 0, 0, len(self.row_of_id) - len(self.whole)))
        return nn.Embedding.from_pretrained(table.index_copy_(0, self.touched, self.rows.detach()))
