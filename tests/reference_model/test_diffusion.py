import pytest
import torch
from diffusers import DDIMScheduler

from reference_model.config import configure
from reference_model.diffusion import losses, sample
from reference_model.tokens import Panels

LATTE = {"beta_start": 1e-4, "beta_end": 0.02, "beta_schedule": "linear", "clip_sample": False}
BLANK = torch.zeros(1, 1)


def one_page():
    torch.manual_seed(0)
    everywhere = torch.ones(2, 1, 4, 4, dtype=torch.bool)
    return torch.randn(2, 4, 4, 4), Panels([2], [BLANK + 1] * 2, everywhere, everywhere)


def toy(x, timestep, panels):
    words = torch.stack([caption.sum() for caption in panels.captions])[:, None, None, None]
    return torch.sin(x + timestep.flatten()[0] / 300 + words / 10)


@pytest.mark.parametrize("steps", [50, 10])
def test_sampling_is_diffusers_ddim_with_guidance(steps):
    noise, panels = one_page()
    unguided = Panels([2], [BLANK] * 2, panels.inside, panels.visible)
    scheduler, x = DDIMScheduler(**LATTE), noise
    scheduler.set_timesteps(steps)
    for timestep in scheduler.timesteps:
        plain = toy(x, timestep, unguided)
        x = scheduler.step(plain + 7.5 * (toy(x, timestep, panels) - plain), timestep, x).prev_sample

    found = sample(toy, configure("paper", sample_steps=steps), panels, BLANK, noise, None)

    assert torch.allclose(found, x, rtol=1e-2, atol=1e-2)


def test_the_papers_loss_is_the_error_in_the_noise_of_lattes_schedule():
    clean, panels = one_page()
    noise, timestep = torch.randn_like(clean), torch.tensor([437])
    expected = (toy(DDIMScheduler(**LATTE).add_noise(clean, noise, timestep), timestep, panels) - noise).square().mean()
    found = losses(toy, configure("paper"), clean, noise, torch.tensor([0.4375]), panels)
    assert torch.allclose(found, expected, atol=1e-5)


def test_under_flow_matching_a_perfect_model_has_no_loss_and_draws_its_image():
    noise, panels = one_page()
    image, config = torch.rand_like(noise), configure("tiny", patch=2)
    assert losses(lambda *_: image, config, image, noise, torch.rand(1), panels) == 0
    assert torch.allclose(sample(lambda *_: image, config, panels, BLANK, noise, None), image)


@pytest.mark.parametrize("preset", ["paper", "tiny"])
def test_what_is_held_is_shown_to_the_model_as_in_training_and_comes_out_unchanged(preset):
    noise, panels = one_page()
    mask, known, seen = torch.rand(2, 1, 4, 4) < 0.5, torch.rand_like(noise), []

    def watching(x, timestep, each):
        seen.append(x)
        return toy(x, timestep, each)

    found = sample(
        watching, configure(preset, patch=2, sample_steps=5, guidance=1), panels, BLANK, noise, (mask, known)
    )

    assert torch.allclose(found * mask, known * mask)
    sources = torch.stack([known.masked_select(mask), noise.masked_select(mask)], dim=1)
    for x in seen:  # Each is a blend of the held image and the first noise, and of nothing else.
        shown = x.masked_select(mask)
        assert torch.allclose(sources @ torch.linalg.lstsq(sources, shown).solution, shown, atol=1e-4)
