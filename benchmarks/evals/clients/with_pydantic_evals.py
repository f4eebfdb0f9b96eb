"""pydantic-evals, with a pydantic-ai agent as its task."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected

job = SimpleNamespace(**json.loads(sys.argv[1]))
model = OpenAIChatModel(job.model, provider=OpenAIProvider(base_url=job.url, api_key=job.key))
agent = Agent(model, name="Assistant", instructions=job.instructions)


async def answer(question: str) -> str:
    return (await agent.run(question)).output


rows = map(json.loads, Path(job.file).read_text().splitlines())
cases = [Case(inputs=row["question"], expected_output=row["answer"]) for row in rows]
dataset = Dataset(name="rows", cases=cases, evaluators=[EqualsExpected()])
report = dataset.evaluate_sync(answer, max_concurrency=job.concurrency, progress=False)
print(json.dumps({"score": report.averages().assertions}))
