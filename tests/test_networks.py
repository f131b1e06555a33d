import copy

import pytest
import torch

from lnrobust import InputError
from lnrobust.networks import NETWORKS
from lnrobust.networks.blocks import ConvBlock, InputBlock
from lnrobust.networks.weights import weights_file


def network(name, **options):
    return NETWORKS.resolve({"name": name} | options).build()


def parameters(module):
    return sum(each.numel() for each in module.parameters())


@pytest.mark.parametrize(
    ("name", "shape", "classes", "count"),
    [
        ("compact", (28, 28, 3), 7, 354_399),
        ("compact", (224, 224, 3), 7, 354_399),
        ("lenet-5", (32, 32, 1), 10, 61_706),
        ("alexnet", (224, 224, 3), 1000, 61_100_840),
        ("vgg-16", (224, 224, 3), 1000, 138_357_544),
        ("resnet-18", (224, 224, 3), 1000, 11_689_512),
        ("resnet-50", (224, 224, 3), 1000, 25_557_032),
        ("densenet-121", (224, 224, 3), 1000, 7_978_856),
        ("vit", (224, 224, 3), 1000, 86_567_656),
    ],
)
def test_sizes_are_the_published_ones(name, shape, classes, count):
    with torch.device("meta"):
        assert parameters(network(name).build(shape, classes)) == count


@pytest.mark.parametrize(
    "name", [*(name for name in NETWORKS.built_in if name not in ("timm", "frozen")), "timm/convnext_atto"]
)
def test_each_network_takes_a_step_on_grey_oblong_images_of_its_smallest_side(name):
    side = max(network(name).smallest_side, 32 if "/" in name else 1)
    module = network(name).build((side, 2 * side, 1), 3)
    logits = module(torch.rand(2, 1, side, 2 * side))
    logits.square().sum().backward()
    assert logits.shape == (2, 3)
    assert all(each.grad is not None for each in module.parameters())


@pytest.mark.parametrize(
    ("name", "side", "message"),
    [("alexnet", 62, "at least 63 px"), ("vit", 28, "multiple of its patches' 16 px"), ("convnext_atto", 8, "8 × 8")],
)
def test_a_size_that_a_network_cannot_take_is_refused(name, side, message):
    with pytest.raises(InputError, match=message):
        network(name).check((side, side, 3), 2)


@pytest.mark.parametrize("channels", [1, 3])
def test_the_folded_input_block_is_the_plain_block(channels):
    torch.manual_seed(0)
    folded = InputBlock(channels, 8).double()
    torch.nn.init.normal_(folded.norm.weight)  # a negative scale turns the largest pixel into the smallest
    torch.nn.init.normal_(folded.norm.bias)
    plain, images, weights = copy.deepcopy(folded), torch.rand(5, channels, 6, 10).double(), torch.randn(5, 8, 3, 5)
    outputs = folded.folded(images, torch.float64), ConvBlock.forward(plain, images)
    for output in outputs:
        (output * weights).sum().backward()
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(folded.state_dict(), plain.state_dict())
    torch.testing.assert_close(*([each.grad for each in block.parameters()] for block in (folded, plain)))


@pytest.mark.parametrize(("dtype", "error"), [(torch.bfloat16, 0.02), (torch.float32, 1e-3)])
def test_in_training_precisions_the_folded_block_stays_close_to_the_plain_one(dtype, error):
    torch.manual_seed(0)
    block, images = InputBlock(3, 24), 0.7 + 0.1 * torch.rand(64, 3, 28, 28)
    with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
        quick = block(images)
    exact = ConvBlock.forward(block, images)
    assert quick.dtype == dtype
    assert (quick - exact).norm() / exact.norm() < error
    quick_slope, slope = (
        torch.autograd.grad(each.float().square().sum(), block.conv.weight)[0] for each in (quick, exact)
    )
    assert (quick_slope - slope).norm() / slope.norm() < 10 * error


@pytest.mark.slow
def test_pretrained_weights_are_the_published_ones_and_are_announced_once():
    from safetensors.torch import load_file

    pretrained, said = network("resnet-18", pretrained=True), []
    pretrained.fetch(lambda _: None)
    pretrained.fetch(said.append)
    module = pretrained.build((32, 32, 1), 2)
    assert not said
    assert torch.equal(module[1].conv1.weight, load_file(weights_file(pretrained.model))["conv1.weight"])
    assert module(torch.rand(2, 1, 32, 32)).shape == (2, 2)
