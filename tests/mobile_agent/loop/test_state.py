"""`LoopState` survives a JSON round trip."""

from agents.types import Decision, Exchange, Plan
from controller.actions import Finish, Tap, Type
from mobile_agent.loop.cycle_detector import Visit, count_repetitions
from mobile_agent.loop.state import DeferredChain, LoopState
from perception.page_identity import PageSignature
from tests.support.screens import make_label_screen


def test_state_round_trips_through_json():
    chain = (Tap(label="Send"), Type(text="你好"), Finish(status="success"))
    decision = Decision(chain[0], chain[1:], intent="Send it", ends_subgoal=True)
    visit = Visit('tap "Send"', PageSignature.from_screen(make_label_screen("Chat", "Send")))
    state = LoopState.create_initial(step_count=2, max_conversation_images=1)
    state.plan, state.failure, state.visits = Plan(("Send it",), "Typed", 2), "no_op", [visit]
    state.deferred_chain = DeferredChain.from_decision(decision, chain)
    state.conversation.add_exchange(Exchange("do(action='Back')", "aW1hZ2U="), 3, chain)

    restored = LoopState.parse_json(state.model_dump_json(), [Tap, Type, Finish])

    assert (restored.plan, restored.failure, restored.conversation) == (state.plan, "no_op", state.conversation)
    assert restored.deferred_chain.to_decision() == decision
    assert count_repetitions([*restored.visits, visit]) == 2
