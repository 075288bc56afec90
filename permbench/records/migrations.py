"""Bringing what any release has stored to today's format, as it is read. Files are not rewritten.

Nothing else in permbench knows an earlier format. The tables here describe released code, and so
never change.
"""

import math
import re
import shlex
from dataclasses import asdict
from typing import Any

from permbench.errors import PermbenchError
from permbench.records import specs
from permbench.records.measures import JOB_COSTS, RUNTIME, Measure, seconds, unranked

FORMAT = 2

#: Format 1 left these parameters out while they were at their defaults, or before they existed.
_DEFAULTS: dict[str, dict[str, Any]] = {
    **{name: {"head": "flat"} for name in ("lehmer", "vanilla", "sinkhorn", "gumbel")},
    "multi-mnist": {"noise": 0.0},
    "seam-matcher": {"layers": 0},
    "jigsaw": {"noise": 0.0, "side": 64, "folder": None}
    | {"rows": None, "columns": None, "piece": 28, "erode": 0},
    "ants": {"format": None, "columns": None, "tags": None},
}
#: By n, where `riffle-diffusion` took the times of a larger n than it does by default now.
_RIFFLE_TIMES = {4: "0/2/8"} | dict.fromkeys(range(17, 26), "0/5/7/12")
_SCORES = (("kendall", "Kendall's tau", -1), ("pc", "PC", 0), ("pac", "PAC", 0))
#: The earliest records do not describe their numbers.
_MEASURES = {
    "ordering": (
        *(Measure(k, t, "higher", (low, 1), ranks=k == "kendall") for k, t, low in _SCORES),
        *(
            Measure(f"{key}_strict", f"Strict {title}", "higher", (low, 1), shown=False)
            for key, title, low in _SCORES
        ),
        RUNTIME,
        seconds("train_s", "Training"),
        seconds("inference_s", "Inference"),
        seconds("batches_s", "Making batches"),
        unranked("weights", "Weights", decimals=0, kind="fact"),
    ),
    "tracking": (
        *(
            Measure(key, title, "higher", (low, 1), ranks=key == "pac", shown=key == "pac")
            for key, title, low in _SCORES
        ),
        Measure("brier", "Brier score", "lower", (0, 2)),
        unranked("cliques", "Cliques"),
        unranked("clique_size", "Mean clique size"),
        unranked("largest_clique", "Largest clique"),
        RUNTIME,
        seconds("marginals_s", "Reading marginals"),
        unranked("obs_per_mix", "Observations per mixing event", kind="fact"),
    ),
}
_STORED_MEASURES = {name: list(map(asdict, (*own, *JOB_COSTS))) for name, own in _MEASURES.items()}


def record(fields: dict[str, Any]) -> dict[str, Any]:
    """A record's JSON, which this changes in place."""
    if fields["format"] < 2:
        job, conditions = fields["job"], fields["job"]["conditions"]
        job["paths"] = _paths(job)
        _keep_chosen_parameters(job["task"], conditions)
        if job.get("trained_on"):
            _keep_chosen_parameters(job["trained_on"], conditions["trained_on"])
        for plugin in filter(None, (job["task"], job["method"], job.get("trained_on"))):
            defaults = _DEFAULTS.get(plugin["name"], {})
            plugin["params"] |= {k: v for k, v in defaults.items() if k not in plugin["params"]}
        if job["method"]["name"] == "riffle-diffusion":
            job["method"]["params"].setdefault("times", _RIFFLE_TIMES.get(job["n"]))
        if not fields.get("measures"):
            numbers = {*fields["metrics"], *fields["timings"], *fields["details"]}
            described = _STORED_MEASURES.get(job["family"], ())
            fields["measures"] = [one for one in described if one["key"] in numbers]
        if job["task"]["name"] == "label-ranking" and fields["details"]:
            fields["details"]["folds"] = 10
        if fields.get("errors") is None:
            fields["errors"] = _largest_errors(fields)
    return fields


def model(state: dict[str, Any]) -> dict[str, Any]:
    """A kept model. Its `item` is None if the task has to show what its items are like."""
    if state.get("format", 1) > FORMAT:
        raise PermbenchError("This model has a newer format. Upgrade permbench.")
    plain = {f"method.{name}": value for name, value in state.get("attributes", {}).items()}
    of_task: dict[str, Any] = {"item": None, "feature_names": [], "kept": {}, "fold": 0}
    return {"plain": plain, "objects": {}, "code": {}, **of_task, **state}


def scopes(scope: str) -> list[str]:
    """Today's scope of tuned settings, then that of format 1, which knew only a file's name."""
    return [scope, re.sub(r"#[0-9a-f]{6}(?=/|$)", "", scope)]


def _paths(job: dict[str, Any]) -> dict[str, str]:
    """Format 1 has them only in the command."""
    if not any(sign in job["command"].lower() for sign in (".py", "file=", "folder=")):
        return {}
    words = shlex.split(job["command"])
    paths: dict[str, str] = {}
    flags = {"task": "--test-on" if job.get("trained_on") else "--task", "method": "--method"}
    for role, flag in flags.items():
        if flag in words[:-1]:
            paths |= specs.paths_in(words[words.index(flag) + 1], role)
    return paths


def _keep_chosen_parameters(task: dict[str, Any], conditions: dict[str, Any]) -> None:
    """Format 1 compared all of a task's parameters, so that a new one made all incomparable."""
    if stored := conditions.get("task_params"):
        label, by_profile = task["label"], ("fit",) * (task["name"] == "jigsaw")
        conditions["task_params"] = {
            key: value for key, value in stored.items() if f":{key}=" in label or key in by_profile
        }


def _largest_errors(fields: dict[str, Any]) -> dict[str, float]:
    """The most that a mean within bounds allows, by the Bhatia–Davis inequality."""
    sequences, errors = fields["job"]["conditions"].get("test_size"), {}
    for measure in fields["measures"] if sequences else ():
        value, (low, high) = fields["metrics"].get(measure["key"]), measure["bounds"]
        if None not in (value, low, high):
            errors[measure["key"]] = math.sqrt(max(0, (high - value) * (value - low)) / sequences)
    return errors
