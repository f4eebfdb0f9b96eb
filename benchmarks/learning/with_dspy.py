"""A task, learnt and answered by DSPy. `peer` starts it, and gives the job on standard input.

The program is one `Predict`. With functions it takes `dspy.Tool`s and gives `dspy.ToolCalls`, written as
text: under `ReAct`, or with native calls, DSPy would leave every labelled example out of the prompt.
The adapter is JSON, which DSPy recommends where a server can hold a reply to a schema.
"""

import json
import runpy
import sys
from contextlib import redirect_stdout
from typing import Literal

import dspy

from benchmarks.learning.scoring import PATIENCE, REPLY_TOKENS, is_right, mark

REFLECTION_TOKENS = 1500


class Model(dspy.LM):
    """One whose server takes a reply's schema. DSPy knows that only of the models in its price list."""

    supports_response_schema = True

    @property
    def supported_params(self) -> set[str]:
        return super().supported_params | {"response_format"}


class Program(dspy.Module):
    def __init__(self, job: dict) -> None:
        super().__init__()
        self.fixed_inputs = {}
        fields = {job["input"]: (str, dspy.InputField())}
        if job["module"]:
            module = runpy.run_path(job["module"])
            self.fixed_inputs = {"tools": [dspy.Tool(module[name]) for name in job["agent"]["functions"]]}
            fields = {"tools": (list[dspy.Tool], dspy.InputField()), **fields}
            fields["tool_calls"] = (dspy.ToolCalls, dspy.OutputField())
        else:
            kind = Literal[tuple(job["labels"])] if job["labels"] else str
            fields[job["output"]] = (kind, dspy.OutputField())
        self.predict = dspy.Predict(dspy.Signature(fields, job["agent"]["definition"]))

    def forward(self, **inputs: str) -> dspy.Prediction:
        return self.predict(**inputs, **self.fixed_inputs)


def run_job(job: dict) -> dict:
    dspy.configure(lm=_model(job, "learning"), adapter=dspy.JSONAdapter(use_native_function_calling=False))
    program = _optimise(job)
    with dspy.context(lm=_model(job, "test")):
        test = [_attempt(job, program, row) for row in job["test"]]
    demos = [demo[job["input"]] for demo in program.predict.demos]
    return {"learnt": {"instructions": program.predict.signature.instructions, "demos": demos}, "test": test}


def _model(job: dict, phase: str, max_tokens: int = REPLY_TOKENS) -> Model:
    return Model(
        f"openai/{job['model']}",
        model_type="chat",
        api_base=f"{job['url']}/{phase}",
        api_key="none",
        temperature=0,
        max_tokens=max_tokens,
        timeout=PATIENCE,
        num_retries=0,
        cache=False,  # the relay does that
    )


def _optimise(job: dict) -> Program:
    examples, count = [_example(job, row) for row in job["train"]], len(job["train"])

    def passes(example, prediction, trace=None) -> bool:
        return is_right(example.row, _given(job, prediction))

    def with_feedback(example, prediction, trace=None, pred_name=None, pred_trace=None) -> dspy.Prediction:
        if passes(example, prediction):
            return dspy.Prediction(score=1.0, feedback="Right.")
        answer, comment = json.dumps(example.row["answer"]), example.row["comment"]
        return dspy.Prediction(score=0.0, feedback=f"Wrong. The right answer is {answer}. {comment}")

    match job["optimiser"]:
        case "labeled":
            optimiser = dspy.LabeledFewShot(k=count)
        case "bootstrap":
            optimiser = dspy.BootstrapFewShot(passes, max_labeled_demos=count, max_errors=count + 1)
        case "gepa":
            optimiser = dspy.GEPA(
                with_feedback,
                max_metric_calls=job["budget"],
                reflection_lm=_model(job, "learning", REFLECTION_TOKENS),
                add_format_failure_as_feedback=True,
                num_threads=1,
            )
    return optimiser.compile(Program(job), trainset=examples)


def _example(job: dict, row: dict) -> dspy.Example:
    answer = row["answer"]
    if job["module"]:
        call = {"name": answer["name"], "args": answer["arguments"]}
        output = {"tool_calls": dspy.ToolCalls.from_dict_list([call])}
    else:
        output = {job["output"]: answer}
    return dspy.Example({job["input"]: row["input"], "row": row, **output}).with_inputs(job["input"])


def _attempt(job: dict, program: Program, row: dict) -> dict:
    try:
        return mark(row, _given(job, program(**{job["input"]: row["input"]})))
    except (dspy.AdapterParseError, dspy.ContextWindowExceededError) as error:
        return mark(row, None, str(error))


def _given(job: dict, prediction: dspy.Prediction) -> str | list[dict]:
    if not job["module"]:
        return prediction[job["output"]]
    return [{"name": call.name, "arguments": call.args} for call in prediction.tool_calls.tool_calls]


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):  # the optimisers print
        result = run_job(json.load(sys.stdin))
    print(json.dumps(result))
