"""Read prices from the demo phone's shop as validated data. Set MOBILE_AGENT_MODEL and the model's API key first."""

import sys

from pydantic import BaseModel

from mobile_agent import Agent


class Product(BaseModel):
    name: str
    yuan: int


with Agent(device="demo") as agent:
    stream = agent.stream("Find the top three headphones in Shop, with prices", answer=list[Product])
    for step in stream:
        print(step.number, step.summary, file=sys.stderr)

result = stream.result
if not result.ok:
    sys.exit(result.message)
for product in sorted(result.answer or [], key=lambda product: product.yuan):
    print(f"{product.name}: ¥{product.yuan}")
