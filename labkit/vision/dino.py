"""DINOv2-S, a vision transformer, written out for inference.

It gives the same features as timm's model (a test says so) without the seconds that importing timm takes,
and its attention is twice as fast on the hundred or so patches of a small frame.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

PATCH_PX = 14
WIDTH = 384
HEADS = 6
TAPS = (5, 8, 11)  # blocks whose output is kept: earlier ones know more about shape, the last about meaning


class Dino:
    """Turns normalised images (n, 3, height, width) into patch features (n, 3 * 384, rows, columns)."""

    def __init__(self, weights: dict[str, Tensor], dtype: torch.dtype, device: str = "cpu") -> None:
        # Attention divides its queries by the root of their length. Doing that to the weights saves doing it per image.
        scale = torch.tensor([(WIDTH // HEADS) ** -0.5, 1, 1]).repeat_interleave(WIDTH)
        weights = {k: (v.transpose(0, -1) * scale).transpose(0, -1) if "qkv" in k else v for k, v in weights.items()}
        # Only the matrix products run in `dtype`. The sums between them stay in float32, which keeps bfloat16 accurate.
        products = ("qkv", "proj", "fc1", "fc2")
        self.weights = {k: v.to(dtype) if any(p in k for p in products) else v.clone() for k, v in weights.items()}
        self.weights = {k: v.to(device) for k, v in self.weights.items()}
        self.dtype, self.device = dtype, device
        names = [k for k, v in weights.items() if v.ndim > 1 and k.endswith("weight")]
        self.matrices = {k: self.weights.pop(k).flatten(1) for k in names}
        # oneDNN rearranges a bfloat16 matrix before every product, which is a third of its time. Do that once.
        self.packed = device == "cpu" and dtype == torch.bfloat16 and torch.backends.mkldnn.is_available()
        if self.packed:
            self.matrices = {k: torch.ops.mkldnn._reorder_linear_weight(v, 109) for k, v in self.matrices.items()}
        self.positions: dict[tuple[int, int], Tensor] = {}

    def __call__(self, images: Tensor) -> Tensor:
        w, images = self.weights, images.to(self.device)
        n, _, height, width = images.shape
        rows, columns = height // PATCH_PX, width // PATCH_PX
        patches = images.view(n, 3, rows, PATCH_PX, columns, PATCH_PX).permute(0, 2, 4, 1, 3, 5)
        tokens = self.linear(patches.reshape(n, rows * columns, -1), "patch_embed.proj") + self.position(rows, columns)
        summary = w["cls_token"] + w["pos_embed"][:, :1]
        tokens = torch.cat([summary.expand(n, 1, WIDTH), tokens], dim=1)
        taps = []
        for index in range(TAPS[-1] + 1):
            block = f"blocks.{index}"
            tokens.addcmul_(self.attend(self.norm(tokens, f"{block}.norm1"), block), w[f"{block}.ls1.gamma"])
            hidden = self.linear(self.norm(tokens, f"{block}.norm2"), f"{block}.mlp.fc1", gelu=True)
            tokens.addcmul_(self.linear(hidden, f"{block}.mlp.fc2"), w[f"{block}.ls2.gamma"])
            if index in TAPS:
                taps.append(self.norm(tokens[:, 1:], "norm"))
        return torch.cat(taps, dim=-1).view(n, rows, columns, -1).permute(0, 3, 1, 2).cpu()

    def attend(self, tokens: Tensor, block: str) -> Tensor:
        """Self-attention: every patch gathers from the patches whose keys match its query."""
        n, count, _ = tokens.shape
        projected = self.linear(tokens, f"{block}.attn.qkv").view(n, count, 3, HEADS, WIDTH // HEADS)
        query, key, value = projected.permute(2, 0, 3, 1, 4).contiguous()
        attention = (query @ key.transpose(-1, -2)).float().softmax(dim=-1).to(self.dtype)
        return self.linear((attention @ value).transpose(1, 2).reshape(n, count, WIDTH), f"{block}.attn.proj")

    def position(self, rows: int, columns: int) -> Tensor:
        """The learned 37x37 grid of position codes, resampled to this image's grid."""
        if (rows, columns) not in self.positions:
            grid = self.weights["pos_embed"][:, 1:].view(1, 37, 37, WIDTH).permute(0, 3, 1, 2)
            grid = F.interpolate(grid, (rows, columns), mode="bicubic", antialias=True)
            self.positions[rows, columns] = grid.flatten(2).transpose(1, 2).contiguous()
        return self.positions[rows, columns]

    def linear(self, x: Tensor, name: str, gelu: bool = False) -> Tensor:
        operands = x.to(self.dtype), self.matrices[f"{name}.weight"], self.weights[f"{name}.bias"]
        if self.packed:
            return torch.ops.mkldnn._linear_pointwise(*operands, "gelu" if gelu else "none", [], "none")
        return F.gelu(F.linear(*operands)) if gelu else F.linear(*operands)

    def norm(self, x: Tensor, name: str) -> Tensor:
        return F.layer_norm(x, (WIDTH,), self.weights[f"{name}.weight"], self.weights[f"{name}.bias"], eps=1e-6)
