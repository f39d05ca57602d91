"""Validates a task's final answer against the caller's JSON schema."""

from typing import Any

from agents.errors import SetupError


def find_schema_error(answer: Any, schema: dict[str, Any]) -> str:
    """Return the JSON path and the message of the most relevant violation, or "" if `answer` is valid."""
    import jsonschema
    import referencing.exceptions

    validator_class = jsonschema.validators.validator_for(schema)
    # An empty registry prevents the download of a remote $ref.
    validator = validator_class(schema, registry=referencing.Registry(), format_checker=validator_class.FORMAT_CHECKER)
    try:
        violation = jsonschema.exceptions.best_match(validator.iter_errors(answer))
    except referencing.exceptions.Unresolvable as error:
        raise SetupError(f"The answer schema has an unresolvable $ref={error.ref!r}. Define it under $defs.") from None
    return f"{violation.json_path}: {violation.message}" if violation else ""
