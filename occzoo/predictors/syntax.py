"""Formula text to a syntax tree, with R's grammar. Nothing here, or later, hands the text to Python."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from occzoo.errors import InputError

MOST_TOKENS, MOST_OPERATORS, MOST_NESTING = 20_000, 200, 40

_PLAIN_NAME = r"(?:[^\W\d]|\.(?!\d))[\w.]*"
_TOKEN = re.compile(
    r"\s*(?:(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)L?"
    rf"|(?P<name>{_PLAIN_NAME})|`(?P<quoted>[^`]+)`|(?P<text>\"[^\"]*\"|'[^']*')"
    r"|(?P<symbol>\*\*|\|\||[=!<>]=|%in%|%%|[-+*/^:|&!<>=(),\[\]~]))"
)
_COMPARISONS = dict.fromkeys(["==", "!=", "<", "<=", ">", ">="], 4)
_BINDING = {"|": 1, "||": 1, "&": 2, **_COMPARISONS, "+": 5, "-": 5, "*": 6, "/": 6}
_BINDING |= {"%in%": 7, "%%": 7, ":": 8, "^": 10}
_PREFIX_BINDING = {"!": 3, "-": 9, "+": 9}
_CONSTANTS = {"TRUE": True, "True": True, "FALSE": False, "False": False}


@dataclass(frozen=True)
class Name:
    name: str

    def __str__(self) -> str:
        plain = re.fullmatch(_PLAIN_NAME, self.name) and self.name not in _CONSTANTS
        return self.name if plain else f"`{self.name}`"


@dataclass(frozen=True)
class Constant:
    value: float | str | bool

    def __str__(self) -> str:
        if isinstance(self.value, str):
            return f"'{self.value}'" if '"' in self.value else f'"{self.value}"'
        return (
            str(self.value).upper() if isinstance(self.value, bool) else repr(self.value).removesuffix(".0")
        )


@dataclass(frozen=True)
class Call:
    function: str  # "" for plain parentheses
    arguments: tuple["Node", ...]
    keywords: tuple[tuple[str, "Node"], ...] = ()

    def __str__(self) -> str:
        parts = [*map(str, self.arguments), *(f"{key}={value}" for key, value in self.keywords)]
        return f"{self.function}({', '.join(parts)})"


@dataclass(frozen=True)
class Operation:
    operator: str
    operands: tuple["Node", ...]

    def __str__(self) -> str:
        if len(self.operands) == 1:
            return f"{self.operator}{self.operands[0]}"
        gap = "" if self.operator in "^:/" else " "
        return f"{self.operands[0]}{gap}{self.operator}{gap}{self.operands[1]}"


Node = Name | Constant | Call | Operation


def label(node: Node) -> str:
    """The node's text, without backticks round a bare name."""
    return node.name if isinstance(node, Name) else str(node)


def names(node: Node) -> Iterator[str]:
    """Every column that the node refers to."""
    match node:
        case Name(name):
            yield name
        case Call(_, arguments, keywords):
            for child in (*arguments, *(value for _, value in keywords)):
                yield from names(child)
        case Operation(_, operands):
            for child in operands:
                yield from names(child)


@lru_cache(maxsize=1024)
def parse(text: str) -> Node:
    """Parse a whole formula or expression. A leading ~ is optional."""
    return _Parser(text).whole()


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.operators = self.nesting = 0
        self.tokens: list[tuple[str, str]] = []
        position, end = 0, len(text.rstrip())
        while position < end:
            found = _TOKEN.match(text, position)
            if not found or not found.lastgroup:
                rest = text[position:].strip()[:20]
                raise self.fault(
                    f"cannot read {rest!r}; close any quote, and put an unusual name in `backticks`"
                )
            self.tokens.append((found.lastgroup, found[found.lastgroup]))
            position = found.end()
            if len(self.tokens) > MOST_TOKENS:
                raise self.fault(f"it is longer than the limit of {MOST_TOKENS:,} words and signs")
        self.tokens = [("symbol", "^") if token == ("symbol", "**") else token for token in self.tokens]
        self.tokens = [("end", ""), ("end", ""), *reversed(self.tokens)]

    def fault(self, cause: str) -> InputError:
        return InputError(f"In the formula {self.text[:200]!r}: {cause}.")

    def take(self, symbol: str) -> bool:
        found = self.tokens[-1] == ("symbol", symbol)
        if found:
            self.tokens.pop()
        return found

    def whole(self) -> Node:
        self.take("~")
        if ("symbol", "~") in self.tokens:
            raise self.fault("a formula has one ~ and nothing to the left of it, as in '~ forest'")
        node = self.expression(0)
        if self.tokens[-1][0] != "end":
            raise self.fault(
                f"unexpected {self.tokens[-1][1]!r} after {str(node)!r}; join terms with +, "
                "and put a name with spaces in `backticks`"
            )
        return node

    def expression(self, looser: int) -> Node:
        self.nesting += 1
        if self.nesting > MOST_NESTING:
            raise self.fault(f"it is nested past the limit of {MOST_NESTING} levels")
        left = self.operand()
        while True:
            kind, operator = self.tokens[-1]
            binding = _BINDING.get(operator, 0) if kind == "symbol" else 0
            if binding <= looser:
                self.nesting -= 1
                return left
            self.operators += 1
            if self.operators > MOST_OPERATORS:
                raise self.fault(f"it has more than the limit of {MOST_OPERATORS} operators")
            self.tokens.pop()
            left = Operation(operator, (left, self.expression(binding - (operator == "^"))))

    def operand(self) -> Node:
        kind, value = self.tokens.pop()
        if kind == "number":
            return Constant(float(value))
        if kind == "text":
            return Constant(value[1:-1])
        if kind == "name" and self.take("("):
            return self.call(value, ")")
        if kind == "name" and value == ".":
            raise self.fault("'.' does not stand for all columns here; name them")
        if kind in ("name", "quoted"):
            return Constant(_CONSTANTS[value]) if kind == "name" and value in _CONSTANTS else Name(value)
        if value in _PREFIX_BINDING:
            return Operation(value, (self.expression(_PREFIX_BINDING[value]),))
        if value == "[":
            return self.call("c", "]")
        if value == "(":
            inner = self.call("", ")")
            return (
                inner
                if len(inner.arguments) == 1 and not inner.keywords
                else Call("c", inner.arguments, inner.keywords)
            )
        raise self.fault(
            f"unexpected {value!r}" if value else "it ends too soon; '~ 1' is the formula without covariates"
        )

    def call(self, function: str, closing: str) -> Call:
        arguments: list[Node] = []
        keywords: dict[str, Node] = {}
        while not self.take(closing):
            if (arguments or keywords) and not self.take(","):
                raise self.fault(f"expected ',' or {closing!r}, not {self.tokens[-1][1] or 'the end'!r}")
            if self.tokens[-1][0] == "name" and self.tokens[-2] == ("symbol", "="):
                key, _ = self.tokens.pop()[1], self.tokens.pop()
                if key in keywords:
                    raise self.fault(f"{key}= is given twice")
                keywords[key] = self.expression(0)
            else:
                arguments.append(self.expression(0))
        return Call(function, tuple(arguments), tuple(keywords.items()))
