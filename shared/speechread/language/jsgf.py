"""JSpeech Grammar Format: text -> automaton."""

import math
import re
from functools import cache
from typing import Any

from speechread.language.automaton import END, START, Automaton, GrammarError, Move, Tag, spoken_words
from speechread.language.ranges import RANGE, add_range
from speechread.language.words import COMPOUND_END

SYNTAX = r"""
start: HEADER? NAME? (IMPORT | rule)*
rule: [PUBLIC] RULE "=" choice ";"
choice: option ("|" option)*
option: [WEIGHT] item+
?item: WORD -> words | QUOTED -> words | RULE -> reference
     | "(" choice ")" | "[" choice "]" -> optional
     | item "*" -> any | item "+" -> some | item TAG -> tagged
HEADER: /#JSGF[^;\r\n]*;?/i
NAME: /grammar\s+[^;<\n]+;/i
IMPORT: /import\s*<[^>]*>\s*;/i
PUBLIC: /public/i
RULE: /<[^<>\s;=|]+>/
WEIGHT: /\/[^\/*\n]+\//
TAG: /\{(\\.|[^\\}])*\}/s
QUOTED: /"(\\.|[^\\"])*"/
WORD: /(?:[^\s;=|*+<>()\[\]{}\/"]|(?<=\d)\/(?=\d+(?![\d.\/]))|(?<=[\s(|=\[])\+(?=\.?\d))+/
%ignore /\s+/ | /\/\/[^\r\n]*/ | /\/\*.*?\*\//s
"""
_RANGE_BEGINS = re.compile(f"<{RANGE}>")
RULE_DEFINITION = re.compile(r"^[ \t]*(#JSGF|(public[ \t]*)?<[^<>\n]+>\s*=)", re.IGNORECASE | re.MULTILINE)


def is_jsgf(text: str) -> bool:
    return RULE_DEFINITION.search(text) is not None


@cache
def _parser() -> Any:
    from lark import Lark

    return Lark(SYNTAX, parser="lalr")


def parse_jsgf(text: str, most_arcs: int) -> Automaton:
    from lark import Token, UnexpectedInput

    try:
        statements = _parser().parse(text).children
    except UnexpectedInput as error:
        token = getattr(error, "token", None)
        if token is not None and token.type == "$END":
            raise GrammarError(f'line {error.line}: the grammar ends early; is a ";" or a bracket missing?') from None
        found = str(token if token is not None else text[error.pos_in_stream or 0])[:40]
        raise GrammarError(f'line {error.line}, column {error.column}: "{found}" was not expected here.') from None
    rules: dict[str, Any] = {}
    public = []
    for statement in statements:
        if isinstance(statement, Token):
            if statement.type == "IMPORT":
                raise GrammarError(f"line {statement.line}: imports are not supported; copy the rules in.")
            continue
        is_public, name, body = statement.children
        if name in rules:
            raise GrammarError(f"line {name.line}: {name} is defined twice.")
        rules[name] = body
        if is_public:
            public.append(name)
    if not public:
        raise GrammarError('no rule is public; write "public" before each rule that may be said.')
    builder = _Builder(text, rules, Automaton(most_arcs))
    try:
        for name in public:
            builder.refer(name, START, END)
    except RecursionError:
        raise GrammarError("its rules or brackets are nested too deeply.") from None
    return builder.automaton


class _Builder:
    """Lays each expression between two given states. No expression adds a move into its source or out of its target."""

    def __init__(self, text: str, rules: dict[str, Any], automaton: Automaton) -> None:
        self.automaton = automaton
        self._text, self._rules = text, rules
        self._open_rules: dict[str, tuple[int, int]] = {}
        self._steps = 0
        # A rule is laid out anew for each reference to it.
        self._words = cache(spoken_words)

    def refer(self, token: Any, source: int, target: int) -> None:
        name = token if token in self._rules else f"<{token[1:-1].rpartition('.')[2]}>"
        if token not in self._rules and (bounds := re.fullmatch(f"<{RANGE}>", token)):
            add_range(self.automaton, bounds, source, target)
        elif name == "<NULL>":
            self._link(source, target)
        elif name in self._open_rules:
            entry, end = self._open_rules[name]
            if end != target:
                raise GrammarError(f"line {token.line}: {name} may refer to itself only at its very end.")
            self._link(source, entry)
        elif name in self._rules:
            self._link(source, entry := self.automaton.add_state())
            self._open_rules[name] = entry, target
            self._lay(self._rules[name], entry, target)
            del self._open_rules[name]
        elif name != "<VOID>":
            raise GrammarError(f"line {token.line}: {token} is not defined.")

    def _words_of(self, tokens: list[Any]) -> list[str]:
        # A quotation is never the start of a number that goes on after it.
        text = "".join(each[1:-1].replace("\\", "") + ", " if each.type == "QUOTED" else f"{each} " for each in tokens)
        text = text.removesuffix(" ").removesuffix("," * (tokens[-1].type == "QUOTED"))
        try:
            return self._words(text, _RANGE_BEGINS.match(self._text, tokens[-1].end_pos) is not None)
        except GrammarError as error:
            raise GrammarError(f"line {tokens[0].line}: {error}") from None

    def _link(self, source: int, target: int, log_weight: float = 0.0, tag: Tag | None = None) -> None:
        self.automaton.add_move(source, Move(target, None, log_weight, tag))

    def _lay(self, node: Any, source: int, target: int) -> None:
        # Rules that only refer to each other take time, but add no moves.
        self._steps += 1 + len(node.children)
        if self._steps > 10 * self.automaton.most_arcs:
            raise OverflowError
        first = node.children[0]
        match node.data:
            case "words":
                self.automaton.add_words(source, target, self._words_of(node.children))
            case "reference":
                self.refer(first, source, target)
            case "choice":
                self._lay_choice(node.children, source, target)
            case "optional":
                self._lay(first, source, target)
                self._link(source, target)
            case "any" | "some":
                entry, end = self.automaton.add_state(), self.automaton.add_state()
                self._link(source, entry)
                self._lay(first, entry, end)
                self._link(end, entry)
                self._link(end, target)
                if node.data == "any":
                    self._link(source, target)
            case "tagged":
                self._lay_tagged(first, node.children[1], source, target)

    def _lay_choice(self, options: list[Any], source: int, target: int) -> None:
        weights = [_weight(option.children[0]) for option in options]
        heaviest = max(weights)
        for option, weight in zip(options, weights, strict=True):
            if weight == 0:
                continue
            state = source
            if weight < heaviest:
                self._link(source, state := self.automaton.add_state(), math.log(weight) - math.log(heaviest))
            *items, last = _with_phrases(option.children[1:])
            for item in items:
                self._lay(item, state, state := self.automaton.add_state())
            self._lay(last, state, target)

    def _lay_tagged(self, item: Any, token: str, source: int, target: int) -> None:
        text = re.sub(r"\\(.)", r"\1", token[1:-1]).strip()
        if not text:
            self._lay(item, source, target)
            return
        rule = next(reversed(self._open_rules))[1:-1]
        name, equals, value = (part.strip() for part in text.partition("="))
        if equals:
            tag = Tag("set", name, value.rstrip(";").strip("\"'"))
        else:
            self._link(source, source := self.automaton.add_state(), tag=Tag("open"))
            tag = Tag("value", rule, text) if item.data == "words" and text != rule else Tag("close", text)
        self._lay(item, source, end := self.automaton.add_state())
        self._link(end, target, tag=tag)


def _with_phrases(items: list[Any]) -> list[Any]:
    """Lets a tag cover the whole run of plain words before it, as in `light blue {cyan}`, and joins `1 1/2`."""
    joined: list[Any] = []
    for item in items:
        if item.data == "tagged" and (phrase := item.children[0]).data == "words":
            words = list(phrase.children)
            while joined and joined[-1].data == "words":
                words += joined.pop().children[::-1]
            phrase = type(item)("words", words[::-1])
            item = type(item)("tagged", [phrase, item.children[1]])
        elif (
            item.data == "words" and joined and joined[-1].data == "words" and re.match(COMPOUND_END, item.children[0])
        ):
            item = type(item)("words", joined.pop().children + item.children)
        joined.append(item)
    return joined


def _weight(token: Any) -> float:
    try:
        weight = 1.0 if token is None else float(token[1:-1].strip().removesuffix("f"))
    except ValueError:
        weight = math.nan
    if not 0 <= weight < math.inf:
        raise GrammarError(f"line {token.line}: the weight {token} is not a number of 0 or more.")
    return weight
