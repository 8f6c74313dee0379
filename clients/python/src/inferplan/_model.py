"""A model that the server holds."""

from functools import cached_property
from typing import Any, SupportsIndex

import numpy as np

from ._files import FilePath, save
from ._functions import Axes
from ._http import Request, Transport, path, post
from ._wire import label, number


class Model:
    """A stored model. Pass it in place of its source, so that the dynamics are uploaded once."""

    def __init__(self, transport: Transport, info: dict[str, Any]) -> None:
        self._transport = transport
        self.info = info
        """The server's whole description."""
        self.id: str = info["id"]
        self._hold = transport.hold(path("models", self.id))
        self.notices: list[str] = info["notices"]
        """What the server repaired, such as rounded probabilities."""

    @property
    def is_tabular(self) -> bool:
        """Whether the model lists its states, as against being factored."""
        return "states" in self.info

    @cached_property
    def variables(self) -> Axes:
        """The values of each state variable of a factored model."""
        return self._axes(self.info.get("variables", []))

    @cached_property
    def controls(self) -> Axes:
        """The values of each of its action variables."""
        if "controls" in self.info or self.is_tabular:
            return self._axes(self.info.get("controls", []))
        values = self.info.get("labels", {}).get("actions")
        return self._axes([{"name": "action", "count": self.info["actions"], "values": values}])

    @staticmethod
    def _axes(described: list[dict[str, Any]]) -> Axes:
        axes = {axis["name"]: np.array(axis.get("values") or range(axis["count"])) for axis in described}
        if any(len(axes[axis["name"]]) < axis["count"] for axis in described):
            raise ValueError("the server's description cuts a variable's values short; use the Model from upload")
        return axes

    def step(self, state: Any, action: Any, t: int | None = None) -> tuple[float, Any]:
        """Returns the expected reward of an action, and the distribution of what comes next."""
        body = {"state": label(state), "action": label(action)} | ({} if t is None else {"t": t})
        answer = self._transport.json(post(path("models", self.id, "step"), body))
        return number(answer["reward"]), answer["next"]

    def save(self, file: FilePath) -> None:
        """Writes the model as a file that `upload` and `solve` take."""
        save(self._transport, path("models", self.id), file)

    def delete(self) -> None:
        """Removes the model from the server. Its ended jobs keep working, and hold its space until they are deleted."""
        self._transport.json(Request("DELETE", path("models", self.id)))

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        return self._transport.reduce("models", self.id, self._known_axes()) or super().__reduce_ex__(protocol)

    def _known_axes(self) -> dict[str, Axes]:
        """Returns what a pickle needs beside the model's file, whose description cuts long lists short."""
        return {name: axes for name, axes in vars(self).items() if name in ("variables", "controls")}

    def __repr__(self) -> str:
        shown = ("id", "kind", "name", "states", "variable_count", "actions", "horizon", "discount")
        return f"Model({', '.join(f'{name}={self.info[name]!r}' for name in shown if name in self.info)})"
