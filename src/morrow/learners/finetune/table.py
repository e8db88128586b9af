"""An embedding table of which only some rows are optimised."""

import torch
from torch import Tensor, nn


class TrimmedTable(nn.Module):
    """The rows in `touched` are trained, and all others keep their pretrained values."""

    whole: Tensor
    places: Tensor
    touched: Tensor

    def __init__(self, table: nn.Embedding, touched: Tensor, extra: int) -> None:
        """`extra` new rows go after the table's own, each starting as its mean."""
        super().__init__()
        whole = table.weight.detach()
        if extra:
            whole = torch.cat([whole, whole.mean(0).expand(extra, -1)])
        places = torch.full((len(whole),), -1)
        places[touched] = torch.arange(len(touched))
        for name, tensor in (("whole", whole), ("places", places), ("touched", touched)):
            self.register_buffer(name, tensor, persistent=False)
        self.rows = nn.Parameter(whole[touched])

    def forward(self, ids: Tensor) -> Tensor:
        places = self.places[ids]
        trained = nn.functional.embedding(places.clamp(min=0), self.rows)
        return torch.where(places[..., None] >= 0, trained, self.whole[ids])

    def merged(self) -> nn.Embedding:
        """The trained rows written back into the whole table, which next month's words need."""
        return nn.Embedding.from_pretrained(self.whole.index_copy(0, self.touched, self.rows.detach()))
