"""The paper's loss (Section 3.6), and a second one for short trainings. All are sums."""

import math

import torch
from torch import Tensor

from vgcli.models.transcp.cells import Cells

L1_WEIGHT, GIOU_WEIGHT = 5, 2
TINY = 1e-8


def box_losses(cxcywh: Tensor, target_xyxy: Tensor) -> dict[str, Tensor]:
    """Eq. 16. torchvision's GIoU indexes by a mask, which would wait for the device."""
    centre, size = cxcywh.chunk(2, dim=1)
    low, high = centre - size / 2, centre + size / 2
    true_low, true_high = target_xyxy.chunk(2, dim=1)
    true_centre, true_size = (true_low + true_high) / 2, true_high - true_low
    l1 = (centre - true_centre).abs().sum() + (size - true_size).abs().sum()

    overlap = _area((high.minimum(true_high) - low.maximum(true_low)).clamp(min=0))
    union = _area(size) + _area(true_size) - overlap
    enclosing = _area(high.maximum(true_high) - low.minimum(true_low))
    giou = overlap / (union + TINY) - (enclosing - union) / (enclosing + TINY)
    return {"l1": L1_WEIGHT * l1, "giou": GIOU_WEIGHT * (1 - giou).sum()}


def coefficient_loss(coefficients: Tensor, cells: Cells, target_xyxy: Tensor) -> Tensor:
    """How far Eq. 4's map is from the box's share of each cell, as a KL divergence.

    This is not in the paper. From Eq. 16 alone, a new head is slow to find out where to look.
    """
    edges = torch.linspace(0, 1, math.isqrt(cells.total) + 1, device=target_xyxy.device)
    low, high = target_xyxy[:, :2, None], target_xyxy[:, 2:, None]
    across, down = edges.clamp(low, high).diff().unbind(dim=1)
    covered = (down[:, :, None] * across[:, None, :]).flatten(1).gather(1, cells.indices)
    wanted, given = (
        values / values.sum(dim=1, keepdim=True).clamp(min=TINY)
        for values in (covered * cells.valid_mask, coefficients.abs() * cells.valid_mask)
    )
    return (wanted * ((wanted + TINY).log() - (given + TINY).log())).sum()


def _area(sizes: Tensor) -> Tensor:
    return sizes[:, 0] * sizes[:, 1]  # The gradient of `prod` waits for the device too.
