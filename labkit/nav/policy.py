"""Q networks on score maps: the paper's three, and one with dead reckoning. Also the loading of any policy's file."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from labkit.core.errors import LabError
from labkit.core.paths import resource
from labkit.core.weights import load_weights, save_weights
from labkit.nav import reckoning
from labkit.nav.decision import Decision, Memory
from labkit.nav.habits import Habits
from labkit.nav.motion import ACTIONS
from labkit.nav.scout import Scout
from labkit.nav.senses import COLLISION, COLUMNS, FLOW_X, GOAL, OBSTACLE, ROWS


@dataclass(frozen=True)
class Design:
    memory: str  # "none", "convlstm" or "reckoning"
    flow: bool = False
    graded: bool = False  # see how near obstacles are, in place of the paper's "within 1 m or not"
    width: int = 16  # channels of the ConvLSTM, or units of the first layer after dead reckoning


DESIGNS = {
    "flow": Design("convlstm", flow=True),
    "recurrent": Design("convlstm"),
    "reactive": Design("none"),
    "reckoning": Design("reckoning", graded=True, width=256),
}
SHIPPED = ("lab", "flow", "recurrent", "reactive")  # `lab` is a `Scout`


def stack_maps(collision: Tensor, goal: Tensor, flow: Tensor, before: Tensor) -> Tensor:
    """The paper's Eq. 1: channels [collision now, collision before, goal now, goal before, flow x, flow y].

    collision, goal: (steps, robots, rows, columns). flow: (steps, robots, 2, rows, columns).
    before: (robots, 2, rows, columns) the collision and goal maps of the frame before step 0.
    Returns (steps, robots, 6, rows, columns).
    """
    now = torch.stack([collision, goal], dim=2)
    past = torch.cat([before[None], now[:-1]])
    return torch.cat([torch.stack([collision, past[:, :, 0], goal, past[:, :, 1]], dim=2), flow], dim=2)


class ConvLSTMCell(nn.Module):
    """An LSTM whose gates are convolutions, so that its memory is a map.

    `self.gates` takes x and h, joined along the channels in that order, and gives i, f, o and g, in that order.
    Then c' = sigmoid(f) c + sigmoid(i) tanh(g), and h' = sigmoid(o) tanh(c').
    """

    def __init__(self, inputs: int, hidden: int) -> None:
        """inputs, hidden: numbers of channels."""
        super().__init__()
        self.gates = nn.Conv2d(inputs + hidden, 4 * hidden, 3, padding=1)

    def forward(self, x: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        """x: (robots, inputs, rows, columns); h, c: (robots, hidden, rows, columns). Returns the new h and c."""
        i, f, o, g = self.gates(torch.cat([x, h], dim=1)).chunk(4, dim=1)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        return o.sigmoid() * c.tanh(), c


def dueling(value: Tensor, advantage: Tensor) -> Tensor:
    """Q-values whose mean over the actions is `value`, and which differ from each other as `advantage` does.

    value: (..., 1). advantage: (..., actions).
    """
    return value + advantage - advantage.mean(dim=-1, keepdim=True)


def dense(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.LayerNorm(outputs), nn.ReLU())


def situation(last_action: Tensor, robot: Tensor) -> Tensor:
    """(steps, robots, ACTIONS + 4): the last action, and how each robot differs from the benchmark's."""
    unusual = (robot - robot.new_tensor([70, 0.3, 0, 0.16])) / robot.new_tensor([15, 0.15, 8, 0.05])
    return torch.cat([nn.functional.one_hot(last_action, ACTIONS), unusual.expand(len(last_action), -1, -1)], dim=2)


class QPolicy(nn.Module):
    """Maps in, a Q-value for each action out. The paper's go through a 2x2x64 convolution and then the memory."""

    def __init__(
        self,
        design: Design,
        cell: Callable[[int, int], nn.Module] = ConvLSTMCell,
        stack: Callable[[Tensor, Tensor, Tensor, Tensor], Tensor] = stack_maps,
        combine: Callable[[Tensor, Tensor], Tensor] = dueling,
    ) -> None:
        super().__init__()
        self.design, self.stack, self.combine = design, stack, combine
        cells, width = ROWS // 2 * (COLUMNS // 2), design.width
        if design.memory == "reckoning":
            self.mix = dense(reckoning.FEATURES + 2 * ROWS * COLUMNS + ACTIONS + 4, width)
        else:
            self.conv = nn.Conv2d(2 if design.memory == "none" else 6, 64, 2, stride=2)
            self.context = nn.Linear(ACTIONS + 4, 64)
        if design.memory == "convlstm":
            self.cell = cell(64, width)
        features = {"none": 64 * cells, "convlstm": width * cells, "reckoning": width}[design.memory]
        self.head = nn.Sequential(dense(features, 128), dense(128, 128), nn.Linear(128, ACTIONS + 2))

    def forward(self, maps: Tensor, last_action: Tensor, robot: Tensor, memory: Memory = ()) -> Decision:
        design, robots = self.design, len(robot)
        # The root makes a goal that covers a corner of one cell count for something.
        obstacles, goal = maps[:, :, OBSTACLE if design.graded else COLLISION], maps[:, :, GOAL].sqrt()
        now = torch.stack([obstacles, goal], dim=2)
        context = situation(last_action, robot)
        context[..., :ACTIONS] *= design.memory != "none"

        if design.memory == "none":
            x = self.convolve(now, context)
        elif design.memory == "convlstm":
            before, h, c = memory or (now[0], *now.new_zeros(2, robots, design.width, ROWS // 2, COLUMNS // 2))
            hidden = []
            for frame in self.convolve(self.stack(obstacles, goal, maps[:, :, FLOW_X:] * design.flow, before), context):
                h, c = self.cell(frame, h, c)
                hidden.append(h)
            x, memory = torch.stack(hidden), (now[-1], h, c)
        else:
            points = [part.numpy().copy() for part in memory] or reckoning.blank(robots)
            known = reckoning.reckon(maps.contiguous().numpy(), last_action.numpy(), robot.numpy(), *points)
            x = self.mix(torch.cat([2 * torch.from_numpy(known), now.flatten(2), context], dim=2))
            memory = tuple(map(torch.from_numpy, points))
        value, advantage, log_goal_m = self.head(x.flatten(2)).split([1, ACTIONS, 1], dim=2)
        return Decision(self.combine(0.4 + 0.2 * value, 0.1 * advantage), log_goal_m[..., 0].exp(), memory)

    def convolve(self, maps: Tensor, context: Tensor) -> Tensor:
        """The 2x2x64 convolution, with the last action and the robot's build added to every cell."""
        x = self.conv(3 * maps.flatten(0, 1)).unflatten(0, maps.shape[:2])
        return (x + self.context(context)[..., None, None]).relu()

    def save(self, path: str | Path) -> None:
        save_weights(path, self.state_dict(), "nav", asdict(self.design))


def weights_path(name: str | Path) -> Path:
    """A shipped policy's file, or `name` itself taken as a path."""
    return resource("data", f"nav-{name}.safetensors") if name in SHIPPED else Path(name)


def load_policy(name: str | Path = "lab") -> QPolicy | Scout:
    """A shipped policy by name, or the one in a weights file."""
    tensors, settings = load_weights(path := weights_path(name), "nav")
    try:
        if settings["memory"] == "chart":
            return Scout(Habits(**settings["habits"]))
        with torch.device("meta"):  # allocate nothing until the file's tensors prove to fit
            policy = QPolicy(Design(**settings))
        policy.load_state_dict({name: tensor.float() for name, tensor in tensors.items()}, assign=True)
    except (KeyError, RuntimeError, TypeError) as error:
        raise LabError(f"The weights in {path} do not fit the network that its settings describe.") from error
    return policy.eval()
