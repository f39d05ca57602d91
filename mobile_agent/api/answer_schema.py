"""Validates a run's answer against the type or JSON schema that the caller requested."""

import json
from collections.abc import Callable
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from agents.answer_schema import find_schema_error
from mobile_agent.errors import RunAbortedError, UsageError


class AnswerValidator:
    """Validates answers against `answer_type`, which is a JSON schema or any type that pydantic supports."""

    def __init__(self, answer_type: Any) -> None:
        self._parse_json: Callable[[str], Any]
        if isinstance(answer_type, dict):
            self.schema, self._parse_json = answer_type, _create_schema_parser(answer_type)
            return
        try:
            adapter = TypeAdapter(answer_type)
            self.schema, self._parse_json = adapter.json_schema(), adapter.validate_json
        except PydanticUserError, SyntaxError, TypeError:
            raise UsageError(
                f"answer must be a pydantic model, a type or a JSON schema, got {answer_type!r}."
            ) from None

    def validate_answer(self, answer: Any) -> Any:
        """Return `answer` converted to the requested type, or raise RunAbortedError with the status failed_check."""
        # A flow's answer and an agent's single number are both strings, so a string is also tried as JSON text.
        candidates = (json.dumps(answer), answer) if isinstance(answer, str) else (json.dumps(answer),)
        error_messages = []
        for json_text in candidates:
            try:
                return self._parse_json(json_text)
            except ValidationError as error:
                details = error.errors()[0]
                error_messages.append(f"{'.'.join(map(str, ('$', *details['loc'])))}: {details['msg']}")
            except ValueError as error:
                error_messages.append(str(error))
        raise RunAbortedError(
            "failed_check",
            f"The steps were executed, but the answer does not match the schema at {error_messages[0]}. "
            f"The answer was: {json.dumps(answer, ensure_ascii=False)}",
        )


def _create_schema_parser(schema: dict[str, Any]) -> Callable[[str], Any]:
    """Return a function that parses JSON text, and raises ValueError if the value does not match `schema`."""
    import jsonschema

    try:
        jsonschema.validators.validator_for(schema).check_schema(schema)
    except jsonschema.SchemaError as error:
        raise UsageError(f"answer is not a valid JSON schema at {error.json_path}: {error.message}.") from None

    def parse_json(json_text: str) -> Any:
        answer = json.loads(json_text)
        if error_message := find_schema_error(answer, schema):
            raise ValueError(error_message)
        return answer

    return parse_json
