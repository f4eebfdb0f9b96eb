"""The form for an agent with several inputs."""

from typing import Any

from axcrew_tui.engine.run.inputs import check_inputs
from axcrew_tui.engine.signature import Field
from axcrew_tui.ui.dialogs.form import Form, FormField
from axcrew_tui.ui.state.live_session import LiveSession

_PLACEHOLDERS = {
    "date": "2027-03-04",
    "datetime": "2027-03-04 14:30",
    "dateRange": "2027-03-04 to 2027-03-09",
    "image": "A path or a URL",
    "audio": "A path",
    "file": "A path or a URL",
}


class InputsForm(Form):
    """A form of an agent's inputs. After it is sent, `request` holds the message and the inputs."""

    request: tuple[str, dict[str, Any]]

    def __init__(self, session: LiveSession, message: str) -> None:
        plan = session.runner.input_plan(session.conversation)
        self._wiring = session.runner.wiring(session.conversation)
        self._message_field = next((field.name for field in plan.message_fields), None)
        earlier = session.activity.last_request[1] if session.activity.last_request else {}
        fields = [_form_field(field, str(earlier.get(field.name, ""))) for field in plan.open_fields]
        if self._message_field:
            fields.insert(0, FormField(self._message_field, "your message", value=message))
        elif message:
            fields[0] = _form_field(plan.open_fields[0], message)
        focus = min(int(bool(message and self._message_field)), len(fields) - 1)
        super().__init__(f"Inputs for {' → '.join(session.recipients)}", fields, self._check, "Send", focus)

    def _check(self, values: dict[str, str]) -> None:
        inputs = {name: value for name, value in values.items() if value.strip()}
        message = inputs.pop(self._message_field or "", "")
        check_inputs(self._wiring, message, inputs)
        self.request = message, inputs


def _form_field(field: Field, value: str) -> FormField:
    optional = "optional" if field.optional else ""
    note = " · ".join(filter(None, [field.type_label, optional, field.bounds, field.description]))
    options = () if field.array else ("true", "false") if field.type == "boolean" else field.options
    placeholder = "Values between commas, or JSON" if field.array else _PLACEHOLDERS.get(field.type, "")
    return FormField(field.name, note, placeholder, options, value)
