"""How the harness runs a tracker on a tracking task."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from permbench.family import Check, Context, Family, Outcome

# Stands for a whole recording, whose length is unknown until it is read.
_USUAL_FRAMES = 4500


class Tracking(Family):
    name = "tracking"
    protocol = 1
    uses_gpu = False
    objective = ("brier", -1)

    def conditions(self, task: Any) -> dict[str, Any]:
        return {"frames": task.frame_limit}

    def trial_settings(self, settings: Any, share: float) -> Any:
        if share >= 1:
            return settings
        return replace(settings, frames=max(1, round((settings.frames or _USUAL_FRAMES) * share)))

    def estimate_seconds(self, task: Any, method: Any, params: Any, *, gpu: bool) -> float:
        frames = task.frame_limit or _USUAL_FRAMES
        events = frames * task.n * (task.params.p_obs + 0.01)
        return float(0.1 + min(frames, events) * 1e-4 + events * (1e-4 + task.n**2 * 1e-8))

    def run(self, task: Any, method: Any, params: Any, context: Context) -> Outcome:
        # Imported late: planning needs none of this, and SciPy's solver is slow to load.
        from permbench.tracking.events import draw_events
        from permbench.tracking.outcome import summarise
        from permbench.tracking.replay import replay
        from permbench.tracking.scene import build_scene

        scene = build_scene(task, context.split)
        events = draw_events(scene, task.params, task.p_teleport, context.seed, context.split)
        return summarise(scene, events, replay(method, params, events, context), context)

    def checks(self, plugin: type) -> Sequence[Check]:
        from permbench.plugins.base import Task
        from permbench.tracking.checks import METHOD_CHECKS, TASK_CHECKS

        return TASK_CHECKS if issubclass(plugin, Task) else METHOD_CHECKS
