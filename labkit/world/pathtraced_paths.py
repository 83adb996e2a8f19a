"""Paths of light, built from Mitsuba's rays, samplers, lamps and microfacets, and compiled into a single kernel."""

import math
import os
import sys
from functools import cache
from pathlib import Path
from typing import Any

from joblib import cpu_count

from labkit.core.arrays import Size
from labkit.core.errors import LabError
from labkit.world.textures import TEXTURE_PX

SURFACES_A_PATH = 2  # light reaches the camera from a surface that it met first, or second
LONGER_PATHS = 0.4  # a path that would need more brings this share of the sky's light
LIFT_M = 0.001  # a ray starts this far off its surface
FIREFLY = 1.5  # no single bounced path may add more light than this, or rare ones leave white specks


@cache
def mitsuba() -> tuple[Any, Any]:
    """Mitsuba, and Dr.Jit, which compiles its paths with LLVM into code that follows 8 or 16 of them at once."""
    for library in sorted(Path(sys.prefix, "lib").glob("libLLVM-[0-9][0-9].*"))[-1:]:  # where conda puts it
        os.environ.setdefault("DRJIT_LIBLLVM_PATH", str(library))
    try:
        import drjit as dr
        import mitsuba as mi

        mi.set_variant("llvm_ad_rgb")
    except ImportError as error:
        raise LabError(f"Path tracing needs Mitsuba and LLVM's library: see docs/reality-gap.md. ({error})") from error
    dr.set_thread_count(cpu_count())
    return mi, dr


def follow(parts: dict[str, Any], turns: Any, sky: Any, seed: Any, size: Size, samples: int) -> Any:
    """Follow `samples` paths from each pixel. At each surface, look for every lamp, and then bounce at random.

    Mitsuba's own `path` integrator does the same, but with it every frame either is compiled anew or sorts all
    triangles anew, depending on the version, and takes four times as long.
    """
    (mi, dr), world, count = mitsuba(), parts["world"], size[0] * size[1] * samples
    lamps = [parts["lamp"].emitter(), *([parts["spot"]] if "spot" in parts else [])]
    sampler = mi.load_dict({"type": "ldsampler", "sample_count": samples})
    sampler.set_samples_per_wavefront(samples)
    sampler.seed(seed, count)
    pixel = dr.arange(mi.UInt32, count) // samples
    place = (mi.Point2f(pixel % size[0], pixel // size[0]) + sampler.next_2d()) / mi.Point2f(*size)
    ray, _ = parts["camera"].sample_ray(0, 0, place, mi.Point2f(0))
    light, share, going = mi.Color3f(0), mi.Color3f(1), mi.Bool(True)
    for bounce in range(SURFACES_A_PATH):
        hit = world.ray_intersect_preliminary(ray, coherent=bounce == 0, active=going)
        light += dr.select(going & ~hit.is_valid(), share * sky, 0)
        going &= hit.is_valid()
        surface, colour, gloss = _surface(parts, turns, ray, hit, going)
        shine = gloss if bounce == 0 else None  # highlights in bounced light would cost much and show little
        for lamp in lamps:
            towards, arriving = lamp.sample_direction(surface, sampler.next_2d(), going)
            outward = surface.to_local(towards.d)
            reflected = share * arriving * _reflectance(colour, shine, surface.wi, outward) * outward.z / math.pi
            lit = going & (outward.z > 0) & (dr.max(arriving) > 0)
            lit &= ~world.ray_test(surface.spawn_ray_to(towards.p), coherent=bounce == 0, active=lit)
            light += dr.select(lit, dr.minimum(reflected, FIREFLY) if bounce else reflected, 0)
        onward = mi.warp.square_to_cosine_hemisphere(sampler.next_2d())
        share *= dr.minimum(_reflectance(colour, shine, surface.wi, onward), FIREFLY)
        ray = surface.spawn_ray(surface.to_world(onward))
    hidden = world.ray_test(ray, coherent=False, active=going)
    light += dr.select(going, share * sky * dr.select(hidden, LONGER_PATHS, 1), 0)
    dr.eval(light)  # or the sum would follow the paths again for each colour
    return dr.block_sum(light, samples) / samples


def _reflectance(colour: Any, gloss: Any, inward: Any, outward: Any) -> Any:
    """Matte paint under a varnish of tiny mirrors (GGX), which lie the flatter the glossier it is. White is 1."""
    if gloss is None:
        return colour
    mi, dr = mitsuba()
    mirrors, facing = (
        mi.MicrofacetDistribution(mi.MicrofacetType.GGX, 0.5 - 0.45 * gloss),
        dr.normalize(inward + outward),
    )
    mirrored = mi.fresnel(dr.dot(inward, facing), 1.5)[0] * mirrors.eval(facing) * mirrors.G(inward, outward, facing)
    return colour + dr.select(gloss > 0, math.pi * mirrored / dr.maximum(4 * inward.z * outward.z, 1e-4), 0)


def _surface(parts: dict[str, Any], turns: Any, ray: Any, hit: Any, going: Any) -> tuple[Any, Any, Any]:
    """Where rays met the scene and which way it faces there, its colour, and its gloss."""
    mi, dr = mitsuba()
    body = dr.reinterpret_array(mi.UInt32, hit.instance)
    face = dr.gather(mi.UInt32, parts["first"], body, going) + hit.prim_index
    corners = dr.gather(mi.ArrayXf, parts["faces"], face, going, shape=(16, dr.width(face)))
    weights = (1 - hit.prim_uv.x - hit.prim_uv.y, hit.prim_uv.x, hit.prim_uv.y)
    *normal, u, v = (sum(weight * corners[5 * n + field] for n, weight in enumerate(weights)) for field in range(5))
    turn = dr.gather(mi.Matrix4f, turns, body, going)
    normal = dr.normalize(mi.Vector3f((turn @ mi.Vector4f(*normal, 0)).xyz))

    surface = dr.zeros(mi.SurfaceInteraction3f)
    surface.n = dr.mulsign(normal, -dr.dot(normal, ray.d))
    surface.p, surface.sh_frame = ray(hit.t) + LIFT_M * surface.n, mi.Frame3f(surface.n)
    surface.wi = surface.to_local(-ray.d)
    column, row = (mi.UInt32((each - dr.floor(each)) * (TEXTURE_PX - 0.01)) for each in (u, v))
    texel = dr.gather(
        mi.Vector4f, parts["paint"], (mi.UInt32(corners[15]) * TEXTURE_PX + row) * TEXTURE_PX + column, going
    )
    return surface, mi.Color3f(texel.xyz), texel.w
