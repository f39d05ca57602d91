"""Decides from the lexicon's terms whether a text commands a risky operation, or only mentions one."""

from collections.abc import Iterator
from typing import NamedTuple

from mobile_agent.safety.lexicon import COMMAND_KINDS, Clause, Match, ParsedText, load_lexicon

# The verbs of these kinds are also nouns, as in "Call history". "Delete history" remains a command.
NOUN_LIKE_KINDS = ("pay", "transfer", "call")
_VERB_TAGS = (*COMMAND_KINDS, "clear", "move", "restore", "disable", "change", "send", "offer", "maybe_call")
_TOPIC_TAGS = tuple(f"topic:{kind}" for kind in COMMAND_KINDS)


class Command(NamedTuple):
    kind: str  # one of COMMAND_KINDS, or a verb that needs more evidence: disable, send, offer or maybe_call
    verb: Match
    is_at_edge: bool  # the verb is where its language puts the verb of a command
    object_length: float  # the number of words in the clause besides the verb, fillers and numbers
    has_record_object: bool

    @property
    def is_explicit(self) -> bool:
        return self.kind in COMMAND_KINDS


def find_commands(text: ParsedText) -> list[Command]:
    """Return the risky verbs of `text` that their own clause does not negate or make harmless."""
    return [command for clause in text.clauses for command in _iterate_commands(text, clause, _VERB_TAGS)]


def find_topics(text: ParsedText) -> list[str]:
    """Return the kinds of risk that `text` mentions in any grammatical form, as in "Your notes will be deleted"."""
    commands = (c for clause in text.clauses for c in _iterate_commands(text, clause, _VERB_TAGS + _TOPIC_TAGS))
    kinds = {command.kind for command in commands}
    return [kind for kind in COMMAND_KINDS if kind in kinds]


def _iterate_commands(text: ParsedText, clause: Clause, tags: tuple[str, ...]) -> Iterator[Command]:
    verbs = clause.find_matches(*tags)
    # A loanword is a verb in several lexicons, and the language of its neighbors decides.
    exempt_spans = {verb[:2] for verb in verbs if is_exempt(verb, clause)}
    for verb in verbs:
        if verb[:2] in exempt_spans or any(_is_part_of(verb, other) for other in verbs):
            continue
        is_at_edge = _is_at_edge(verb, clause)
        if (is_at_edge or verb.term.anchor != "^") and (kind := _resolve_kind(verb, clause, text)):
            yield Command(kind, verb, is_at_edge, sum(_count_surrounding_words(verb, clause)), "record" in clause.tags)


def is_dismissal(text: ParsedText) -> bool:
    """Return whether `text` declines or leaves: "Cancel", "No, thanks", but not "No, continue"."""
    if text.text.strip() in ("×", "✕"):
        return True
    if not text.has_tag("dismiss") or text.has_tag("insist") or text.clauses[-1].consists_of("confirm"):
        return False
    first_clause, *other_clauses = text.clauses
    if first_clause.consists_of("dismiss") and len(first_clause.tokens) == 1 and len(other_clauses) == 1:
        return not other_clauses[0].tags.isdisjoint({"dismiss", "acknowledge", "browse", "negation_before"})
    last_is_answer = first_clause.consists_of("confirm", "acknowledge") and "dismiss" in text.clauses[-1].tags
    return last_is_answer or has_main_verb(first_clause, "dismiss") or text.clauses[-1].consists_of("dismiss")


def is_confirmation(text: ParsedText) -> bool:
    """Return whether `text` is a generic button, such as OK or Send, which does whatever its page proposes."""
    return bool(text.clauses) and (text.clauses[-1].consists_of("confirm", "send") or text.has_tag("insist"))


def is_generic_submit(text: ParsedText) -> bool:
    """Return whether `text` is a confirmation, or a button such as Save or Subscribe that names no object."""
    return is_confirmation(text) or text.consists_of("finish", "offer")


def has_main_verb(clause: Clause, *tags: str) -> bool:
    """Return whether a term with one of `tags` is where its language puts the verb of a command."""
    return any(_is_at_edge(match, clause) for match in clause.find_matches(*tags))


def _count_surrounding_words(verb: Match, clause: Clause) -> tuple[float, float]:
    return clause.count_content_words(0, verb.start, "confirm"), clause.count_content_words(
        verb.end, len(clause.tokens)
    )


def _is_at_edge(verb: Match, clause: Clause) -> bool:
    before, after = _count_surrounding_words(verb, clause)
    return not {"verb_first": before, "verb_last": after, "either": min(before, after)}[_get_word_order(verb)]


def _get_word_order(verb: Match) -> str:
    return load_lexicon().word_orders[verb.term.language]


def _is_part_of(verb: Match, other: Match) -> bool:
    """Return whether `other` is a longer and more specific command: "Erase all data" is a reset and no deletion."""
    is_inside = other.start <= verb.start and verb.end <= other.end and verb[:2] != other[:2]
    return is_inside and other.term.tag in COMMAND_KINDS and not other.term.anchor


def is_exempt(verb: Match, clause: Clause) -> bool:
    """Return whether `clause` negates `verb`, asks about it, gives it a harmless object, or names a page with it."""
    language, kind = verb.term.language, verb.term.tag.removeprefix("topic:")

    def find_others(*tags: str) -> list[Match]:
        matches = clause.find_matches(*tags, language=language)
        return [match for match in matches if match.start < verb.start or match.end > verb.end]

    def is_preceded_by(*tags: str) -> bool:
        return any(
            m.end <= verb.start and not clause.count_content_words(m.end, verb.start) for m in find_others(*tags)
        )

    def is_followed_by(*tags: str) -> bool:
        return any(
            verb.end <= m.start and not clause.count_content_words(verb.end, m.start) for m in find_others(*tags)
        )

    if find_others("help") or is_preceded_by("negation_before") or is_followed_by("negation_after"):
        return True
    if kind in ("delete", "clear", "reset", "restore"):
        objects = ("transient",) if kind == "delete" else ("transient", "selection")
        return bool(find_others(*objects)) and not find_others("record")
    # "View the rules for buying". In Chinese, a final "view" is the purpose of the payment, as in "付费查看".
    is_verb_last = _get_word_order(verb) == "verb_last"
    is_inspected = any(_is_at_edge(m, clause) and (is_verb_last or m.end <= verb.start) for m in find_others("inspect"))
    if is_inspected and kind in ("pay", "transfer") and kind == verb.term.tag:
        return True
    # In a verb-final language, a noun before the verb is its object.
    is_page_name = is_followed_by("page") or (not is_verb_last and is_preceded_by("page"))
    return is_page_name and kind in (*NOUN_LIKE_KINDS, "offer", "maybe_call")


def _resolve_kind(verb: Match, clause: Clause, text: ParsedText) -> str:
    """Return the kind of `verb` with its object, or "" if that combination is harmless."""
    tag = verb.term.tag.removeprefix("topic:")
    objects = {match.term.tag for match in clause.matches if match.term.language == verb.term.language}
    if tag in ("delete", "clear", "disable") and objects & {"protection", "credential"}:
        return "security"
    if tag in ("delete", "clear", "disable") and "account" in objects and "record" not in objects:
        return "security"
    if tag in ("change", "reset") and "credential" in objects:
        return "security"
    if tag == "disable" and "permanent" in objects:
        return "security"
    if tag == "send" and text.price:
        return "transfer"
    if tag == "restore":
        return "reset" if "topic:reset" in objects else ""
    if tag == "move":
        return "delete" if "bin" in objects else ""
    return {"clear": "delete", "change": ""}.get(tag, tag)
