"""A C++ file as a list of its top-level declarations, read without preprocessing it.

Kernel files are full of macros that no parser gets through alone, and all that is needed here is
which names each declaration defines and uses.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*|/\*.*?\*/)
    | ^[ \t]*\#(?:/\*.*?\*/|[^\n])*
    | R"(?P<fence>\w*)\(.*?\)(?P=fence)" | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*'
    | \d[\w']* | \w+ | :: | \S""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_MACRO = re.compile(r"[A-Z][A-Z0-9]*(_\w+)*")
_ATTRIBUTE = re.compile(r"__attribute__|alignas|decltype|(TF|ABSL)_(ATTRIBUTE|GUARD|DEPREC)\w*")
_FOR_ONE_FILE = re.compile(r"\b(static|using|typedef)\b")
_VARIABLE = re.compile(
    r"(?!.*\b(const|constexpr|using|typedef|class|struct|enum|union|namespace|template|extern)\b)"
    r"\w.* \w+"
)
_STATIC_VARIABLE = re.compile(r"[;{}:] static (?!const\b|constexpr\b|inline\b)[^(;={]+[;={]")


@dataclass(frozen=True, kw_only=True)
class Declaration:
    """A class, function, variable or macro at the top level. `uses` has every word in it."""

    # Without comments, after the #if lines that it stands under.
    text: str
    names: frozenset[str]
    uses: frozenset[str]
    # False for a prototype, or for a macro's call.
    is_definition: bool
    # No other file can refer to it.
    is_local: bool
    # It is or holds a variable that lasts, of which each copy of the code has its own.
    has_state: bool = False


def declarations_in(source: str) -> list[Declaration]:
    """In order. Namespaces are looked into, and classes are not."""
    return list(_declarations(_tokens(source.replace("\\\n", " "))))


def _tokens(source: str) -> list[str]:
    return [match[0].strip() for match in _TOKEN.finditer(source) if not match["comment"]]


def _declarations(tokens: Sequence[str]) -> Iterator[Declaration]:
    current: list[str] = []
    namespaces: list[bool] = []  # Whether each is anonymous.
    conditions: list[tuple[str, int]] = []  # With the depth at which each branch starts.
    depth = 0
    for token, following in zip(tokens, [*tokens[1:], ""], strict=False):
        under = " ".join(text for text, _ in conditions)
        if token.startswith("#") and len(token) > 2:
            word, *rest = _tokens(f"_{token[1:].lstrip()}")
            if word in ("_if", "_ifdef", "_ifndef"):
                conditions.append((" ".join([word, *rest]), depth))
            elif word in ("_elif", "_else") and conditions:
                text, depth = conditions.pop()
                conditions.append((" ".join([text, word, *rest]), depth))
            elif word == "_endif" and conditions:
                conditions.pop()
            elif word == "_define" and rest:
                yield from _macro(rest, under, any(namespaces))
            if current:
                current.append(" ".join(["#", word, *rest]))
            continue
        if depth == 0 and token == "{" and ("namespace" in current[:2] or current[1:] == ['"C"']):
            namespaces.append(current[-1] == "namespace")
            current = []
        elif depth == 0 and token == "}":
            del namespaces[-1:]
        else:
            current.append(token)
            depth = max(0, depth + (token in "({") - (token in ")}"))
            if depth == 0 and _ends(current, following):
                yield _declaration(current, under, any(namespaces))
                current = []
    if current:
        yield _declaration(current, "", any(namespaces))


def _ends(tokens: Sequence[str], following: str) -> bool:
    if tokens[-1] == "}":
        return following not in (",", ";", "{", "(")
    return tokens[-1] == ";" or (tokens[-1] == ")" and _is_call(tokens) and following not in ";{")


def _is_call(tokens: Sequence[str]) -> bool:
    return bool(_MACRO.fullmatch(tokens[0])) and tokens[1:2] == ["("]


def _macro(tokens: list[str], under: str, is_local: bool) -> Iterator[Declaration]:
    """The macro, and then what it defines where it is called."""
    name, text = tokens[0], " ".join([under, "#define", *tokens])
    words = _words(tokens[1:])
    yield Declaration(
        text=text, names=frozenset([name]), uses=words, is_definition=True, is_local=True
    )
    body = tokens[tokens.index(")") + 1 :] if tokens[1:2] == ["("] and ")" in tokens else tokens[1:]
    for inner in _declarations(body):
        if "{" in inner.text and inner.names:
            local = is_local or inner.is_local
            yield replace(inner, text=f"{text} {inner.text}", uses=words | {name}, is_local=local)


def _words(tokens: Sequence[str]) -> frozenset[str]:
    """Reading a class's constant, as in TakeDatasetOp::kCount, is no use of its code."""
    return frozenset(re.findall(r"\w+(?: :: k[A-Z]\w*)?", re.sub(r'".*?"', "", " ".join(tokens))))


def _declaration(tokens: list[str], under: str, is_anonymous: bool) -> Declaration:
    words = [token for token in tokens if not token.startswith("# ")]
    head, after_it = ("", "(") if _is_call(tokens) else _head(words)
    code = " ".join(words)
    names = _names_in(head, code)
    is_variable = after_it in "={[;" and bool(_VARIABLE.fullmatch(head))
    return Declaration(
        text=" ".join([under, *tokens]),
        names=names,
        uses=_words(tokens) | _words([under]),
        is_definition=bool(names) and (is_variable or bool(re.search(r"[{=]|^typedef ", code))),
        is_local=is_anonymous or bool(_FOR_ONE_FILE.search(head)),
        has_state=is_variable or bool(_STATIC_VARIABLE.search(code)),
    )


def _head(tokens: Sequence[str]) -> tuple[str, str]:
    """The words up to and with the name, less template arguments, and the token after them."""
    kept: list[str] = []
    open_ones: list[str] = []
    for token in tokens:
        if open_ones:
            if token == "(" or token == open_ones[-1] == "<":
                open_ones.append(token)
            elif open_ones[-1] + token in ("()", "<>"):
                open_ones.pop()
        elif token == "<" or (token == "(" and kept and _ATTRIBUTE.fullmatch(kept[-1])):
            open_ones.append(token)
            del kept[len(kept) - (token == "(") :]
        elif token in ("(", "=", "{", "[", ";", ":", "final"):
            return " ".join(kept), token
        elif token == "operator":
            return " ".join([*kept, token]), "("
        else:
            kept.append(token)
    return " ".join(kept), ";"


def _names_in(head: str, code: str) -> frozenset[str]:
    match = re.search(r"((?:\w+ :: (?:~ )?)*\w+)$", head)
    if not match:
        return frozenset()
    *scopes, name = re.findall(r"\w+", match[1])
    # A member stands for its class. Namespaces are the scopes in lower case.
    if classes := [scope for scope in scopes if not scope.islower()]:
        return frozenset(
            [classes[0], *[f"{classes[0]} :: {name}"] * bool(re.match("k[A-Z]", name))]
        )
    if name == "operator":  # It is used wherever its operands' types are.
        return frozenset(re.findall(r"\b[A-Z]\w*", code.partition("{")[0]))
    members = re.findall(r"[{,] (\w+)", code) if re.match(r"enum (?!class)", head) else []
    return frozenset([name, *members])
