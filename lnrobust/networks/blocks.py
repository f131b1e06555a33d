"""Conv–BN–ReLU blocks, with a faster way to compute the first one."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, relu


class ConvBlock(nn.Module):
    """A 3 × 3 convolution, batch norm and ReLU, with optional 2 × 2 max pooling."""

    def __init__(self, inputs: int, outputs: int, *, pool: bool) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(outputs)
        self.pool = nn.MaxPool2d(2) if pool else nn.Identity()

    def forward(self, features: Tensor) -> Tensor:
        # ReLU commutes with max pooling, and after it has a quarter of the work.
        return relu(self.pool(self.norm(self.conv(features))), inplace=True)


class InputBlock(ConvBlock):
    """The pooled block that sees the images. It is the same function, with the same gradients, as `ConvBlock`.

    On a processor, normalising and pooling the full-size features takes longer than the convolution. Here neither
    happens. The convolution is linear, so its batch statistics follow from the mean and covariance of the input
    patches, and batch norm folds into its weights. One matrix product then gives all four pixels of every pooling
    window as separate planes. On other devices, and in evaluation, this is `ConvBlock`.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, pool=True)

    def forward(self, features: Tensor) -> Tensor:
        even = features.shape[2] % 2 == features.shape[3] % 2 == 0
        if not (self.training and even and features.is_cpu) or features.requires_grad:
            return super().forward(features)
        dtype = torch.bfloat16 if torch.is_autocast_enabled("cpu") else features.dtype
        with torch.autocast("cpu", enabled=False):
            return self.folded(features, dtype)

    def folded(self, images: Tensor, dtype: torch.dtype) -> Tensor:
        # Batch norm cancels any constant shift, and centred patches keep the covariance exact enough in bf16.
        centre = images.mean()
        patches = window_patches(images, centre, dtype)  # (n, windows, 16·channels)
        kernel = self.conv.weight.permute(0, 2, 3, 1)
        corners = [pad(kernel, (0, 0, x, 1 - x, y, 1 - y)).flatten(1) for y in (0, 1) for x in (0, 1)]
        weights = torch.stack(corners)  # (4, outputs, 16·channels): the kernel at each pixel of a window

        windows = patches.shape[0] * patches.shape[1]
        first_moment = patches.sum(0).sum(0, dtype=kernel.dtype) / windows
        second_moment = (patches.mT @ patches).sum(0, dtype=kernel.dtype) / windows
        mean = (weights @ first_moment).mean(0)
        variance = ((weights @ second_moment * weights).sum(2).mean(0) - mean**2).clamp(min=0)
        self._track(mean + centre * kernel.sum((1, 2, 3)), variance, 4 * windows)
        scale = self.norm.weight * (variance + self.norm.eps).rsqrt()

        a, b, c, d = weights * scale[:, None]
        bias = self.norm.bias - mean * scale
        pooled = _PooledProduct.apply(patches.flatten(0, 1), torch.cat([a, b - a, c, d - c]), bias)
        count, _, height, width = images.shape
        return pooled.view(count, height // 2, width // 2, -1).permute(0, 3, 1, 2)

    @torch.no_grad()
    def _track(self, mean: Tensor, variance: Tensor, count: int) -> None:
        """Update the running statistics as batch norm itself would."""
        running = dict(self.norm.named_buffers())
        running["running_mean"].lerp_(mean, self.norm.momentum or 0)
        running["running_var"].lerp_(variance * count / (count - 1), self.norm.momentum or 0)
        running["num_batches_tracked"] += 1


def window_patches(images: Tensor, centre: Tensor, dtype: torch.dtype) -> Tensor:
    """Return the 4 × 4 patch under each 2 × 2 pooling window of the zero-padded images, less `centre`."""
    count, channels, height, _ = images.shape
    lines = (pad(images.permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1)) - centre).to(dtype).flatten(2)
    runs = lines.unfold(2, 4 * channels, 2 * channels)
    return torch.stack([runs[:, y : y + height : 2] for y in range(4)], 3).view(count, -1, 16 * channels)


def _product(left: Tensor, right: Tensor) -> Tensor:
    """left @ right.T. In float32 that would go to MKL, which on AMD processors takes three times as long as oneDNN."""
    if left.dtype == torch.float32 and torch.backends.mkldnn.is_available():
        return torch.ops.mkldnn._linear_pointwise(left, right, None, "none", [], "")
    return left @ right.T


class _PooledProduct(torch.autograd.Function):
    """relu(bias + the largest of a window's pixels a, b, c, d), given the weights of a, b − a, c and d − c.

    Since max(a, b) = a + relu(b − a), every step is elementwise and in place, and what it leaves in the four planes
    is positive exactly where the gradient passes. No gradient goes to the patches.
    """

    @staticmethod
    def forward(context: Any, patches: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
        planes = _product(weights.to(patches.dtype), patches)
        top, top_gain, bottom, bottom_gain = planes.chunk(4)
        top += top_gain.relu_()
        bottom += bottom_gain.relu_()
        top += bottom.sub_(top).relu_()
        top += bias.to(patches.dtype)[:, None]
        context.save_for_backward(patches, planes)
        return top.relu_().T.contiguous()

    @staticmethod
    def backward(context: Any, *incoming: Tensor) -> tuple[None, Tensor, Tensor]:
        patches, planes = context.saved_tensors
        active, b_won, bottom_won, d_won = planes.chunk(4)
        gradients = torch.empty_like(planes)
        top, top_gain, bottom, bottom_gain = gradients.chunk(4)
        gate = torch.ops.aten.threshold_backward.grad_input  # ReLU's own backward kernel, writing into a given tensor
        gate(incoming[0].T.contiguous(), active, 0, grad_input=top)
        bias_gradient = top.sum(1)
        top -= gate(top, bottom_won, 0, grad_input=bottom)
        gate(top, b_won, 0, grad_input=top_gain)
        gate(bottom, d_won, 0, grad_input=bottom_gain)
        return None, _product(gradients, patches.T), bias_gradient
