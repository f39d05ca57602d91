"""Loads secrets from environment variables, masks them in outgoing text and screens, and restores masked text."""

import json
import os
import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import quote

from controller.actions import Action, OpenLink, ScrollTo, Type
from mobile_agent.errors import UsageError
from mobile_agent.safety.secret_masking import ScreenMask
from mobile_agent.safety.secret_matching import SecretPattern, SecretSpan, is_whole_token, replace_spans
from mobile_agent.variables import expand_variables, find_variable_names
from perception.screen import Box, MaskedScreen, Screen

# Local model servers take placeholder keys such as "EMPTY", which are ordinary words and must not be redacted.
_MIN_API_KEY_LENGTH = 8
_MIN_EMBEDDED_LENGTH = 4  # a shorter secret is part of too many words and numbers
_MIN_CONTEXT_LENGTH = 2
_CACHE_SIZE = 2048


class Secrets:
    """Values that may be typed on the device, but are never displayed, sent to a model or saved."""

    def __init__(self, rules: Iterable[str] = (), key_variables: Iterable[str] = ()) -> None:
        """Each of `rules` is NAME or NAME@APP. The values of `key_variables` are redacted too, but cannot be typed."""
        self.values: dict[str, str] = {}
        self.apps: dict[str, list[str]] = {}
        for rule in rules:
            name, _, app_name = rule.partition("@")
            if "=" in name:
                # The message omits the argument, because it contains the secret.
                raise UsageError("--secret takes the name of an environment variable, not NAME=VALUE.")
            if not os.environ.get(name):
                raise UsageError(f"--secret {name}: that environment variable is not set. Export it first.")
            self.values[name] = os.environ[name]
            self.apps.setdefault(name, []).extend([app_name] if app_name else [])
        api_keys = {
            name: os.environ[name] for name in key_variables if len(os.environ.get(name, "")) >= _MIN_API_KEY_LENGTH
        }
        self._names_by_literal = {
            variant: name
            for name, value in (api_keys | self.values).items()
            for variant in (value, json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1], quote(value))
        }
        # A placeholder is matched too, and left unchanged, so that `redact` is idempotent.
        self._placeholders = {form for name in api_keys | self.values for form in (f"${name}", f"${{{name}}}")}
        literals = sorted({*self._names_by_literal, *self._placeholders}, key=len, reverse=True)
        self._literal_pattern = re.compile("|".join(map(re.escape, literals)) or "(?!)")
        self._patterns = [SecretPattern(name, value) for name, value in self.values.items()]
        self._find_cached_spans = lru_cache(_CACHE_SIZE)(self._find_spans)
        self._secret_fields: list[tuple[str, str, Box]] = []
        # Other threads read these two, so they are replaced and never modified.
        self._names_by_inexact_copy: dict[str, str] = {}
        self._originals_by_masked_text: dict[str, str] = {}

    def redact(self, text: str) -> str:
        """Replace each secret in `text`, in any form that a screen may show, with its placeholder."""
        spans = self._find_cached_spans(text, False)
        # A near match in an instruction is another value, so only the inexact copies seen on a screen are redacted.
        inexact_spans = [
            SecretSpan(*match.span(), name)
            for copy, name in self._names_by_inexact_copy.items()
            for match in re.finditer(re.escape(copy), self._blank_placeholders(text), re.IGNORECASE)
            if is_whole_token(text, *match.span())
        ]
        return replace_spans(text, [*spans, *inexact_spans])

    def redact_literals(self, text: str) -> str:
        """Replace only the literal, JSON-escaped and URL-encoded copies. Stored hashes depend on this exact result."""
        names = self._names_by_literal
        return self._literal_pattern.sub(lambda match: f"${names[match[0]]}" if match[0] in names else match[0], text)

    def record_secret_field(self, app_id: str, title: str, field_box: Box) -> None:
        """Register `field_box` for masking on each screen of the app `app_id` that has `title`."""
        self._secret_fields.append((app_id, title, field_box))

    def mask_screen(self, screen: Screen, app_id: str) -> MaskedScreen:
        """Return `screen` with each field that received a secret, and each copy of a secret, masked."""
        if not (self.values or self._literal_pattern.search(f"{screen.text}\n{screen.tree}")):
            return MaskedScreen(screen)
        fields = [(title, box) for field_app_id, title, box in self._secret_fields if field_app_id == app_id]
        field_boxes = [box for title, box in fields if title == screen.title]
        mask = ScreenMask(screen, lambda text: self._find_cached_spans(text, True), field_boxes)
        masked_screen = mask.create_masked_screen()
        self._names_by_inexact_copy = self._names_by_inexact_copy | {
            text: name
            for text, name in mask.matched_texts.items()
            # A word that is only a part of the secret may also be a word of the instruction.
            if not (self._find_cached_spans(text, False) or (text.isalpha() and self._is_part_of_secret(text, name)))
        }
        # Retyping what this run has typed would move a secret out of the fields and apps that may receive it.
        if not (field_boxes or (fields and any(self.apps.values()))):
            self._record_originals(screen, masked_screen)
        return masked_screen

    def restore_text(self, text: str) -> str:
        """Replace each masked text of a screen that occurs in `text` with the text that the screen showed."""
        originals = self._originals_by_masked_text
        alternatives = "|".join(map(re.escape, sorted(originals, key=len, reverse=True))) or "(?!)"
        return re.sub(rf"(?<![A-Za-z0-9])(?:{alternatives})(?![A-Za-z0-9_])", lambda match: originals[match[0]], text)

    def restore_action(self, action: Action) -> Action:
        """Return `action` with the exact text, if a model has copied its text from a masked screen."""
        match action:
            case Type():
                return action.model_copy(update={"text": self.restore_text(action.text)})
            case OpenLink():
                return action.model_copy(update={"url": self.restore_text(action.url)})
            case ScrollTo():  # its text is only compared
                text = expand_variables(self.restore_text(action.text), self.values)
                return action.model_copy(update={"text": text})
        return action

    def _record_originals(self, screen: Screen, masked_screen: MaskedScreen) -> None:
        """Record each masked text, line and word that is more than a placeholder, which alone is the secret itself."""
        pairs = []
        for element, masked_element in zip(screen.elements, masked_screen.elements, strict=True):
            if element.text != masked_element.text:
                parts = (*element.text.splitlines(), *element.text.split())
                pairs += [(masked_element.text, element.text), *((self.redact(part), part) for part in parts)]
        self._originals_by_masked_text = self._originals_by_masked_text | {
            masked_text: text
            for masked_text, text in pairs
            if masked_text != text
            and find_variable_names(masked_text, self.values)
            and sum(map(str.isalnum, self._blank_placeholders(masked_text, " "))) >= _MIN_CONTEXT_LENGTH
        }

    def _is_part_of_secret(self, text: str, name: str) -> bool:
        return text.casefold() in self.values.get(name, "").casefold()

    def _find_spans(self, text: str, allows_errors: bool) -> list[SecretSpan]:
        spans = [
            SecretSpan(*match.span(), self._names_by_literal[match[0]])
            for match in self._literal_pattern.finditer(text)
            if match[0] not in self._placeholders
            and (len(match[0]) >= _MIN_EMBEDDED_LENGTH or is_whole_token(text, *match.span()))
        ]
        for pattern in self._patterns:
            spans += pattern.find_spans(self._blank_placeholders(text), allows_errors=allows_errors)
        return spans

    def _blank_placeholders(self, text: str, filler: str = "々") -> str:
        """Overwrite the placeholders in `text`. The default `filler` is a letter, so no match can span one."""
        return self._literal_pattern.sub(
            lambda match: filler * len(match[0]) if match[0] in self._placeholders else match[0], text
        )
