"""Creates the model endpoints, the agents, the frame source and the perceiver of a run."""

import logging
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from agents.llm.endpoint import VENDORS, Endpoint
from agents.llm.parameters import remove_overridden_defaults
from agents.types import ModelCallLog
from controller import capabilities
from controller.concurrency import TaskScope
from controller.device import Device
from mobile_agent.observation.frame_source import FrameSource
from mobile_agent.observation.polling_source import PollingFrameSource
from mobile_agent.observation.stream_source import StreamFrameSource
from mobile_agent.settings import ModelChoice, ModelSetting, Settings

if TYPE_CHECKING:
    from agents.team import Team
    from perception.perceiver import Perceiver


def resolve_endpoint(settings: Settings, choice: ModelSetting = None) -> Endpoint | None:
    """Return the endpoint of `choice`, or else the main one. `model_parameters` go only to the main server."""
    main_endpoint = _create_endpoint(settings, None) or _create_endpoint(settings, settings.decision_model)
    endpoint = _create_endpoint(settings, choice) or (main_endpoint if choice else None)
    if endpoint is None:
        return None
    parameters = choice.parameters if isinstance(choice, ModelChoice) else {}
    if settings.model_parameters and endpoint.has_same_server(main_endpoint or endpoint):
        parameters = remove_overridden_defaults(settings.model_parameters, parameters) | parameters
    return replace(endpoint, parameters=parameters)


def _create_endpoint(settings: Settings, choice: ModelSetting) -> Endpoint | None:
    """A `ModelChoice` with a model specifies its own server, which never receives the main model's key."""
    if isinstance(choice, ModelChoice):
        if choice.model is None:
            return _create_endpoint(settings, None)
        return Endpoint(choice.model, choice.provider, choice.base_url, choice.key_variable, settings.model_timeout)
    if model := choice or settings.model:
        return Endpoint(
            model,
            provider=settings.provider,
            base_url=settings.base_url,
            key_variable=settings.key_variable,
            timeout=settings.model_timeout,
        )
    return None


def list_key_variables(settings: Settings) -> list[str]:
    """Return the name of every environment variable that may hold an API key."""
    choices = (
        settings,
        settings.planning_model,
        settings.decision_model,
        settings.reflection_model,
        settings.caption_model,
    )
    configured_names = [choice.key_variable for choice in choices if isinstance(choice, Settings | ModelChoice)]
    return [*(vendor.key_variable for vendor in VENDORS.values()), *filter(None, configured_names)]


def create_team(
    settings: Settings,
    on_call: Callable[[ModelCallLog], None],
    redact: Callable[[str], str],
    cancel_event: threading.Event,
) -> Team | None:
    """Return the three agents, or None if no model is set. Setting `cancel_event` cancels their requests."""
    if (decision := resolve_endpoint(settings, settings.decision_model)) is None:
        return None
    from agents.team import Team

    return Team(
        decision,
        resolve_endpoint(settings, settings.planning_model) or decision if settings.planning_switch else None,
        resolve_endpoint(settings, settings.reflection_model) or decision if settings.reflection_switch else None,
        dialect=settings.dialect,
        coordinates=settings.coordinates,
        images=settings.images,
        chains=settings.chains,
        on_call=on_call,
        redact=redact,
        cancel_event=cancel_event,
    )


def start_frame_source(device: Device, scope: TaskScope, check_cancelled: Callable[[], None]) -> FrameSource:
    """Start the first capture and, if the device has one, its video stream."""
    transition_duration = capabilities.get_page_transition_seconds(device)
    source = PollingFrameSource(device.capture, transition_duration, scope, check_cancelled)
    source.prefetch_frame()
    stream = capabilities.get_frame_stream(device)
    return StreamFrameSource(stream, source, check_cancelled) if stream else source


def create_perceiver(settings: Settings, notify: Callable[[str], None] | None = None) -> Perceiver:
    from perception.perceiver import Perceiver

    notify = notify or logging.getLogger("mobile_agent").warning
    return Perceiver(settings.perception, settings.ocr_models, settings.icon_model, notify=notify)


def create_captioner(
    settings: Settings,
    on_call: Callable[[ModelCallLog], None] = lambda call: None,
    redact: Callable[[str], str] = lambda text: text,
    cancel_event: threading.Event | None = None,
) -> Callable[[bytes, str], str] | None:
    """Return the function that asks `caption_model` about an image, or None if that setting is off."""
    if not settings.caption_model or (endpoint := resolve_endpoint(settings, settings.caption_model)) is None:
        return None
    from agents.llm.client import create_client

    return create_client(endpoint, on_call, redact, cancel_event).describe_image
