"""gepa-adk's plain evolve(), with typevet's judge and proposers dressed as its two agents."""

import asyncio
import json
import logging
from collections.abc import Callable

from gepa_adk import EvolutionConfig, evolve
from gepa_adk.adapters.components.component_handlers import ComponentHandlerRegistry
from gepa_adk.adapters.components.mapping_handler import register_mapping_components
from google.adk.agents import LlmAgent
from google.adk.models import BaseLlm, LlmResponse
from google.genai.types import Content, Part


class Scripted(BaseLlm):
    reply: Callable

    async def generate_content_async(self, llm_request, stream=False):
        yield LlmResponse(content=Content(role="model", parts=[Part(text=self.reply(llm_request))]))


class OutputAsScore:
    def score(self, input_text, output, expected=None):
        return float(output), {}

    async def async_score(self, input_text, output, expected=None):
        return self.score(input_text, output)


def plain_evolve(arena, seed):
    """All parts are one component, since a proposer may edit several at once."""
    logging.disable(logging.WARNING)  # one for each row, about token counts
    parts, registry = {"wording": json.dumps(arena.seed_wording)}, ComponentHandlerRegistry()
    rewards = {}

    def judge(request):
        split, position = request.contents[-1].parts[0].text.split()
        key = parts["wording"], split
        if key not in rewards:  # evolve() asks for every row of a split, one at a time
            rewards[key] = arena.rewards(json.loads(parts["wording"]), split)
        return str(rewards[key][int(position)])

    def reflect(request):
        parent, _ = json.JSONDecoder().raw_decode(request.config.system_instruction)
        return json.dumps(arena.propose(parent) or parent)

    sizes = arena.splits.sizes()
    train, validation = (
        [{"input": f"{split} {position}"} for position in range(sizes[split])]
        for split in ("train", "validation")
    )
    result = asyncio.run(
        evolve(
            LlmAgent(name="judge", model=Scripted(model="judge", reply=judge), instruction="-"),
            train,
            valset=validation,
            scorer=OutputAsScore(),
            reflection_agent=LlmAgent(
                name="proposer",
                model=Scripted(model="proposer", reply=reflect),
                instruction="{component_text}",
            ),
            components=register_mapping_components(parts, registry=registry),
            registry=registry,
            config=EvolutionConfig(
                seed=seed, stop_callbacks=[lambda state: arena.trials.spent >= arena.budget]
            ),
        )
    )
    assert not result.total_failed_evaluations
    return json.loads(result.evolved_components["wording"])
