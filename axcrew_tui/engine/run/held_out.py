"""Keeps the examples that would give a row's answer away out of its task, and out of that task's forks."""

import json
from collections.abc import Mapping
from hashlib import blake2b
from typing import Any

from axcrew_tui.engine.playbook.example import fingerprints_of
from axcrew_tui.engine.playbook.playbook import Playbook
from axcrew_tui.engine.run.agent import Agent


def held_out(playbooks: Mapping[str, Playbook], inputs: Mapping[str, Any]) -> dict[str, Playbook]:
    """Without the examples for these inputs. By value, as a stage may take only some, by other names."""
    given, kept = set(fingerprints_of(inputs)), dict(playbooks)
    for name, playbook in playbooks.items():
        if own := [key for key, asked in playbook.questions if asked <= given or (given and given <= asked)]:
            kept[name] = playbook.without(own)
    return kept


def example_id(agent: Agent, example: Mapping[str, Any]) -> str:
    """Of one in the crew file. It goes by the inputs, so it outlasts a change of the answer."""
    asked = [agent.name, *(example.get(field.name) for field in agent.signature.inputs)]
    return blake2b(json.dumps(asked, default=str).encode(), digest_size=6).hexdigest()
