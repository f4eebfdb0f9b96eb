"""The fields of a request that no dialect reads. They may change the reply, so a replay compares them."""

import re
from typing import Any

from pydantic.alias_generators import to_camel

from axcrew_tui.engine.attach.wire.values import as_object, as_objects
from axcrew_tui.engine.base.secrets import HIDDEN, may_name_a_secret
from axcrew_tui.engine.models.protocols import Json

_READ = """
    model messages input contents system instructions system_instruction tools functions tool_choice
    tool_config parallel_tool_calls temperature top_p top_k seed presence_penalty frequency_penalty stop
    stop_sequences max_tokens max_completion_tokens max_output_tokens reasoning_effort effort format
    response_format output_format response_schema response_json_schema response_mime_type
"""
# These leave the reply as it is, or name something that each run makes anew.
_PASSING = """
    stream stream_options store user metadata labels safety_identifier prompt_cache_key cache_control
    previous_response_id conversation thread container cached_content session_id request_id trace
"""
_GROUPS = ("generationConfig", "generation_config", "output_config", "reasoning", "text")  # read in part
_KNOWN = frozenset(form for name in (_READ + _PASSING).split() for form in (name, to_camel(name)))
_OWN_TOOL = frozenset(("function", "custom", "name", "functionDeclarations", "function_declarations"))
_AFTER_HOST = re.compile(r"(https?://)(?:[^/@\s]*@)?([^/?#\s]+)\S*")


def other_fields(data: Json) -> Json:
    fields = {}
    for name, value in _unknown(data).items():
        if name not in _GROUPS or not isinstance(value, dict) or (value := _unknown(value)):
            fields[name] = value
    if of_provider := [tool for tool in as_objects(data.get("tools")) if _OWN_TOOL.isdisjoint(tool)]:
        fields["tools"] = of_provider
    return as_object(_without_keys(fields))


def _unknown(data: Json) -> Json:
    return {name: value for name, value in data.items() if name not in _KNOWN and value is not None}


def _without_keys(value: Any, is_secret: bool = False) -> Any:
    """An MCP server's key may be in a field, a header or its URL."""
    if isinstance(value, dict):
        return {
            name: _without_keys(each, is_secret or name == "headers" or may_name_a_secret(name))
            for name, each in value.items()
        }
    if isinstance(value, list):
        return [_without_keys(each, is_secret) for each in value]
    if isinstance(value, str):
        return HIDDEN if is_secret else _AFTER_HOST.sub(r"\1\2", value)
    return value
