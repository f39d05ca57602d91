"""A subset of `sh`: quoting, expansion, redirection and command lists. It runs only emulated programs."""

import re
import time
from collections.abc import Iterator, Mapping

from mobile_agent.virtual.phone_state import PhoneState
from mobile_agent.virtual.shell.program_io import CommandResult, Program, make_error

_EXPANSION = r"\$\([^()]*\)|`[^`]*`|\$\{\w+\}|\$[A-Za-z_]\w*|\$[?$#@*!\d-]"
_WORD_PART = re.compile(rf"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|{_EXPANSION}|[^\s'"\\`$;&|<>()]+|\$""", re.DOTALL | re.ASCII)
_TOKEN = re.compile(
    rf"[ \t\r]+|\#[^\n]*|(?P<operator>&&|\|\||[;&|\n]|2>&1|[12]?>>?|<)|(?P<word>(?>{_WORD_PART.pattern})++)",
    re.DOTALL | re.ASCII,
)
_DOUBLE_QUOTED_SUBSTITUTION = re.compile(rf"""\\([$`"\\])|{_EXPANSION}""", re.ASCII)
_SEPARATORS = {";", "&", "\n", "&&", "||", "|"}
_VARIABLES = {"HOME": "/data", "PATH": "/system/bin", "USER": "shell", "$": "4321", "#": "0", "0": "/system/bin/sh"}


class Shell:
    def __init__(self, state: PhoneState, programs: Mapping[str, Program]) -> None:
        self._state = state
        self._programs = programs
        self._exit_code = 0

    def run_command_line(self, command_line: str) -> CommandResult:
        try:
            commands = list(_split_commands(command_line))
        except SyntaxError as error:
            return make_error(f"/system/bin/sh: syntax error: {error.msg}")
        stdout_chunks, stderr_chunks, pipe_data, should_skip = [], [], b"", False
        for tokens, separator in commands:
            if not should_skip:
                result = self._run_simple_command(tokens, pipe_data)
                self._exit_code = result.exit_code
                stderr_chunks.append(result.stderr)
                pipe_data = result.stdout if separator == "|" else b""
                if separator != "|" and result.stdout:
                    stdout_chunks.append(result.stdout)
            if separator != "|":
                should_skip = separator == ("&&" if self._exit_code else "||")
        return CommandResult(b"".join(stdout_chunks), b"".join(stderr_chunks), self._exit_code)

    def _run_simple_command(self, tokens: list[re.Match[str]], stdin: bytes) -> CommandResult:
        """Expand `tokens`, run the program that they name, and apply their redirections."""
        argv: list[str] = []
        redirections: list[tuple[str, str]] = []  # (operator, path)
        token_iterator = iter(tokens)
        for token in token_iterator:
            if token["word"]:
                argv += self._expand_word(token["word"])
            elif token[0] == "2>&1":
                redirections.append((token[0], ""))
            elif (target := next(token_iterator, None)) and target["word"]:
                redirections.append((token[0], "".join(self._expand_word(target["word"]))))
            else:
                return make_error(f"/system/bin/sh: syntax error: nothing after '{token[0]}'")
        files = self._state.files
        stdin = next((files.get(path, b"") for operator, path in redirections if operator == "<"), stdin)
        stdout, stderr, exit_code = self._run_program(argv, stdin)
        for operator, path in sorted(redirections, key=lambda redirection: redirection[0] != "2>&1"):
            if operator == "2>&1":
                stdout, stderr = stderr + stdout, b""
            elif operator != "<":
                data, stdout, stderr = (stderr, stdout, b"") if operator[0] == "2" else (stdout, b"", stderr)
                if path != "/dev/null":
                    files[path] = (files.get(path, b"") if operator.endswith(">>") else b"") + data
        return CommandResult(stdout, stderr, exit_code)

    def _run_program(self, argv: list[str], stdin: bytes) -> CommandResult:
        if not argv:
            return CommandResult(exit_code=self._exit_code)
        name, arguments = argv[0].removeprefix("/system/bin/"), argv[1:]
        if name == "sh" and len(arguments) > 1 and arguments[0] == "-c":
            return self._run_subshell(arguments[1])
        if name not in self._programs or (self._state.conditions.terse and name in ("grep", "gzip")):
            return make_error(f"/system/bin/sh: {name}: inaccessible or not found", exit_code=127)
        try:
            return self._programs[name](self._state, arguments, stdin)
        except ValueError, IndexError, KeyError, OverflowError, re.error:
            return make_error(f"Error: Invalid arguments for command: {name}")

    def _run_subshell(self, command_line: str) -> CommandResult:
        return Shell(self._state, self._programs).run_command_line(command_line)

    def _expand_word(self, word: str) -> list[str]:
        """Return the arguments that `word` expands to."""
        text, is_quoted = "", False
        for part in _WORD_PART.findall(re.sub(r"^~(?=/|$)", "$HOME", word)):
            is_quoted |= part[0] in "'\""
            if part[0] == "'":
                text += part[1:-1]
            elif part[0] == '"':
                text += _DOUBLE_QUOTED_SUBSTITUTION.sub(
                    lambda match: match[1] or self._evaluate_expansion(match[0]), part[1:-1]
                )
            elif part[0] == "\\":
                text += part[1].strip("\n")
            elif part[0] in "$`" and len(part) > 1:
                # NUL marks the field boundaries, because no argument can contain it.
                text += re.sub(r"\s+", "\0", self._evaluate_expansion(part))
            else:
                text += part
        return [field for field in text.split("\0") if field or is_quoted]

    def _evaluate_expansion(self, expansion: str) -> str:
        """Return the value of a command substitution or a variable reference."""
        if expansion.startswith(("$(", "`")):
            result = self._run_subshell(expansion.removeprefix("$")[1:-1])
            return result.stdout.decode(errors="replace").rstrip("\n")
        name = expansion[1:].strip("{}")
        if name == "EPOCHREALTIME":
            return f"{time.time():.6f}"
        return str(self._exit_code) if name == "?" else _VARIABLES.get(name, "")


def _split_commands(command_line: str) -> Iterator[tuple[list[re.Match[str]], str]]:
    """Yield the tokens of each simple command in `command_line`, with the separator that follows it."""
    tokens: list[re.Match[str]] = []
    position = 0
    while position < len(command_line):
        if not (token := _TOKEN.match(command_line, position)):
            raise SyntaxError(f"unexpected or unmatched {command_line[position]}")
        position = token.end()
        if token["operator"] in _SEPARATORS:
            yield tokens, token[0]
            tokens = []
        elif token.lastgroup:
            tokens.append(token)
    yield tokens, ";"
