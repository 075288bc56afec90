"""A job: one task, one method, one seed and one profile, as a small picklable value."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from permbench.datasets.download import Dataset
from permbench.plugins.base import Method, Task
from permbench.plugins.sources import Source
from permbench.records import JobInfo


@dataclass(frozen=True)
class Job:
    info: JobInfo
    #: The profile's settings for the job's family.
    settings: Any
    task_source: Source
    method_source: Source
    datasets: tuple[Dataset, ...]
    #: The task's `file` parameter, on the machine that holds this value.
    user_file: Path | None
    uses_gpu: bool
    cpu_seconds: float
    gpu_seconds: float
    #: Why the job is recorded as skipped instead of being run.
    skip: str | None = None

    def build_task(self) -> Task:
        task_class = self.task_source.load()
        params = task_class.Params(**self.info.task.params)
        if self.user_file is not None:
            params = replace(params, file=str(self.user_file))
        return task_class(params=params, settings=self.settings)

    def load_method(self) -> tuple[type[Method], Any, dict[str, Any]]:
        """The method's class, its `Params`, and the options for the job's `Context`."""
        method_class = self.method_source.load()
        resolved = self.info.method.params
        own = {field.name: resolved[field.name] for field in fields(method_class.Params)}
        options = {name: resolved[name] for name in method_class.family.options(self.settings)}
        return method_class, method_class.Params(**own), options
