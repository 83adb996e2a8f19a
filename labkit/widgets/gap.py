"""One state of the arm in a training look and in the stand-in, with a network's heatmaps on each."""

from collections.abc import Mapping

import numpy as np
import traitlets

from labkit.arm import ABLATIONS, TESTS
from labkit.arm.album import MOMENTS, PAGES, both_looks
from labkit.arm.controller import ArmController, shipped_weights
from labkit.arm.heatmaps import KEYPOINTS
from labkit.arm.layout import HOME_RAD
from labkit.arm.network import ArmNet, load_network
from labkit.arm.pictures import KEYPOINT_COLOURS, with_heatmaps
from labkit.core.errors import LabError
from labkit.core.figures import Picture, gallery
from labkit.widgets.base import LabWidget, data_url, script

SIDES = ("A training look", "The stand-in")


class GapViewer(LabWidget):
    """`networks` are offered first, by name, and then the shipped ones."""

    _esm = script("gap")
    actions = ("show",)

    menus: traitlets.Dict = traitlets.Dict().tag(sync=True)
    shown: traitlets.Dict = traitlets.Dict().tag(sync=True)

    def __init__(self, networks: Mapping[str, ArmNet] | None = None, test: str = "standin", moment: int = 1) -> None:
        self.networks = dict(networks or {})
        names = list(dict.fromkeys([*self.networks, "lab", "complete", *ABLATIONS]))
        super().__init__(menus={"network": names, "test": PAGES, "moments": MOMENTS, "colours": KEYPOINT_COLOURS})
        self.show(names[0], test, moment, 0)

    def show(self, network: str, test: str, moment: int, look: int) -> None:
        if network not in self.menus["network"]:
            raise LabError(f"There is no network {network!r}: choose from {', '.join(self.menus['network'])}.")
        if network not in self.networks:
            self.networks[network] = load_network(shipped_weights(network))[0]
        arm, images, overlaid, peaks = ArmController(self.networks[network]), both_looks(test, moment, look), [], []
        for image in images:
            arm.act(image, HOME_RAD)  # heatmaps depend on the image alone
            if arm.belief is None or arm.belief.heatmaps is None:
                raise LabError(f"{network} has the paper's encoder, which draws no heatmaps.")
            overlaid.append(with_heatmaps(image, arm.belief.heatmaps))
            sure = np.sort(arm.belief.heatmaps.reshape(len(KEYPOINTS), -1))[:, -4:].sum(axis=1)
            peaks.append(", ".join(f"{name} {share:.0%}" for name, share in zip(KEYPOINTS, sure, strict=True)))
        self.images, self.overlaid = images, overlaid
        sides = [
            {"title": title, "plain": data_url(image), "overlaid": data_url(over), "peaks": peak}
            for title, image, over, peak in zip(SIDES, images, overlaid, peaks, strict=True)
        ]
        choice = {"network": network, "test": test, "moment": moment, "look": look}
        self.shown = {"choice": choice, "sides": sides, "caption": f"{test}: {TESTS[test]}"}

    def picture(self) -> Picture:
        """The static version of what is on show."""
        images = [image for pair in zip(self.images, self.overlaid, strict=True) for image in pair]
        seen = f"heatmaps of {self.shown['choice']['network']}"
        figure = gallery(images, [SIDES[0], seen, SIDES[1], seen])
        figure.supxlabel("Heatmaps: cube orange, basket blue, fingers yellow and white.", fontsize=9)
        return figure
