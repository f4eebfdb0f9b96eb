"""The columns of DSPy, which runs in an environment of its own."""

import json
import os
import subprocess
import sys
from argparse import Namespace
from pathlib import Path

from benchmarks.engine.environments import install
from benchmarks.engine.peers import CLIENTS
from benchmarks.jobs.peer import CHECKOUT, endpoint_of
from benchmarks.learning.relay import Relay
from benchmarks.learning.task import Task

LEAST_METRIC_CALLS = 60
QUIET = {"TQDM_DISABLE": "1", "LITELLM_LOCAL_MODEL_COST_MAP": "true"}  # no bars, and no price list is fetched


def with_dspy(optimiser: str, task: Task, options: Namespace) -> dict:
    results: Path = options.results.absolute()
    environment = install(CLIENTS["dspy"], (options.envs or results / "envs").absolute() / "dspy")
    endpoint = endpoint_of(options.model, options.api_url)
    [asked], [answered] = task.signature.inputs, task.signature.outputs
    budget = max(LEAST_METRIC_CALLS, options.gepa_budget * len(task.train))
    with Relay(endpoint["url"], endpoint["key"], results / "replies") as relay:
        job = {
            "optimiser": optimiser,
            "budget": budget,
            "model": endpoint["model"],
            "url": relay.url,
            "agent": task.agent,
            "module": task.module and str(task.module),
            "input": asked.name,
            "output": answered.name,
            "labels": answered.options,
            "train": task.train,
            "test": task.test,
        }
        process = subprocess.run(
            [environment.command[0], "-m", "benchmarks.learning.with_dspy"],
            input=json.dumps(job),
            cwd=CHECKOUT,
            env={"PATH": os.environ["PATH"], "DSPY_CACHEDIR": str(results / "dspy"), **QUIET},
            stdout=subprocess.PIPE,
            text=True,
        )
    if relay.fault or process.returncode:
        sys.exit(f"DSPy did not finish. {relay.fault}")
    stated = {"dspy": environment.version} | ({"budget": budget} if optimiser == "gepa" else {})
    return json.loads(process.stdout) | stated | {"tokens": relay.tokens()}
