"""A function's syntax tree, from its file or its notebook cell."""

import __future__

import ast
import dis
import functools
import linecache
from collections.abc import Sequence
from types import CodeType, FunctionType

from lanewise.errors import UsageError

Definition = ast.FunctionDef | ast.Lambda
_TELLING = {
    number
    for name, number in dis.opmap.items()
    if name.startswith(
        ("BINARY", "COMPARE", "UNARY", "LOAD_CONST", "LOAD_SMALL_INT", "LOAD_FAST", "STORE_FAST")
    )
}


def remember(function: FunctionType) -> None:
    """Read the file now, in case it is edited before the function is first needed."""
    linecache.checkcache(function.__code__.co_filename)
    linecache.getlines(function.__code__.co_filename, function.__globals__)


def definition(function: FunctionType) -> Definition | None:
    """None where Python keeps no source, as for `exec` and `python -c`. The tree is shared: copy it."""
    code = function.__code__
    for _ in range(2):
        text = "".join(linecache.getlines(code.co_filename, function.__globals__))
        if not text:
            return None
        candidates = _definitions(text).get((code.co_name, code.co_firstlineno), [])
        matches = [node for node in candidates if _is_source_of(node, function)]
        if matches or code.co_name == "<lambda>":
            return matches[0] if len(matches) == 1 else None
        linecache.checkcache(code.co_filename)
    raise UsageError(
        f"{code.co_filename} has changed since {code.co_name} was defined. Import or run the file again."
    )


def _is_source_of(node: Definition, function: FunctionType) -> bool:
    # pytest compiles its own version of each `assert`.
    if "@pytest_ar" in function.__globals__ and any(isinstance(each, ast.Assert) for each in ast.walk(node)):
        return True
    code = function.__code__
    return _gist(compiled(node, code, code.co_freevars)) == _gist(code)


@functools.lru_cache(maxsize=32)
def _definitions(text: str) -> dict[tuple[str, int], list[Definition]]:
    found: dict[tuple[str, int], list[Definition]] = {}
    try:
        tree = ast.parse(text)
    except SyntaxError:
        return found
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
            found.setdefault((node.name, first), []).append(node)
        elif isinstance(node, ast.Lambda):
            found.setdefault(("<lambda>", node.lineno), []).append(node)
    return found


def compiled(node: Definition, original: CodeType, free: Sequence[str]) -> CodeType:
    """The code of `node` in the surroundings of `original`, with these variables of an enclosing function."""
    statement = node if isinstance(node, ast.FunctionDef) else ast.copy_location(ast.Expr(node), node)
    scopes = original.co_qualname.split(".")[:-1]
    # Private names are mangled with that of the innermost class.
    classes = [
        a for a, b in zip(scopes, [*scopes[1:], ""], strict=False) if a.isidentifier() and b != "<locals>"
    ]
    module = ast.parse(f"class {classes[-1] if classes else '_'}:\n def _({', '.join(free)}): pass")
    outer = module.body[0].body[0]  # type: ignore[attr-defined]
    own_name = [] if original.co_name in (*free, "<lambda>") else ast.parse(f"global {original.co_name}").body
    outer.body = [*own_name, statement]
    flags = original.co_flags & __future__.annotations.compiler_flag
    code: CodeType = compile(module, original.co_filename, "exec", flags, dont_inherit=True)
    for _ in range(3):
        code = [item for item in code.co_consts if isinstance(item, CodeType)][-1]
    return code


def _gist(code: CodeType) -> list[object]:
    """What does not depend on how the surrounding file was compiled."""
    steps = zip(code.co_code[::2], code.co_code[1::2], strict=True)
    constants = [
        _gist(item) if isinstance(item, CodeType) else repr(item)
        for item in code.co_consts
        if not (isinstance(item, str) and "<locals>" in item) and not isinstance(item, frozenset)
    ]
    return [[step for step in steps if step[0] in _TELLING], constants, code.co_names, code.co_varnames]
