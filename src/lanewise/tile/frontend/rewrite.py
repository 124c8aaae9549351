"""Turn a function's control flow into calls to `control`. Its lines and variables stay as they are."""

import ast
import inspect
import itertools
import pickle
import weakref
from collections.abc import Iterator, Sequence
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from lanewise.errors import UsageError
from lanewise.tile.frontend import source

_RT = "_tile_"
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_JUMPS = (ast.Break, ast.Continue, ast.Return)
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR

# In these, `b` is the construct's object, and the names in capitals are filled in.
_IF = """
b = RT.Branch(TEST, LISTED)
if b.takes(True):
    with b: BODY
if b.takes(False):
    NAMES = b.variables
    with b: ELSE
NAMES = b.merge()
"""
_AFTER_LOOP = """
if b.ran_out():
    NAMES = b.variables
    with b: ELSE
NAMES = b.merge()
"""
_FOR = """
b = RT.For(ITERABLE, LISTED)
while b.advance():
    NAMES = b.variables
    TARGET = b.item
    with b: BODY
"""
_WHILE = """
b = RT.While(ENDLESS, LISTED)
while b.advance():
    NAMES = b.variables
    if b.holds(TEST):
        with b: BODY
"""
_FUNCTION = """
b = RT.Function()
with b: BODY
return b.result()
"""

_codes: "weakref.WeakKeyDictionary[FunctionType, tuple[CodeType, CodeType | None]]" = (
    weakref.WeakKeyDictionary()
)


def rewritten(function: FunctionType, control: ModuleType) -> FunctionType:
    """The function itself if it has no source. A run-time test in it then raises."""
    old = function.__code__
    if _RT in old.co_freevars or old.co_flags & _SUSPENDS:
        return function
    if _codes.get(function, (None,))[0] is not old:
        _codes[function] = old, _rewritten_code(function)
    code = _codes[function][1]
    if code is None:
        return function
    cells = dict(zip(old.co_freevars, function.__closure__ or (), strict=True)) | {_RT: CellType(control)}
    closure = tuple(cells[name] for name in code.co_freevars)
    result = FunctionType(code, function.__globals__, function.__name__, function.__defaults__, closure)
    result.__kwdefaults__ = function.__kwdefaults__
    return result


def _rewritten_code(function: FunctionType) -> CodeType | None:
    original = source.definition(function)
    if original is None:
        return None
    code = function.__code__
    try:
        copy = pickle.loads(pickle.dumps(original))  # Several times faster than deepcopy.
        node = _Rewriter().visit(_Reads(original, code).visit(copy))
        return source.compiled(node, code, (*code.co_freevars, _RT))
    except SyntaxError as error:
        raise UsageError(
            f"Line {error.lineno} of {code.co_name} cannot be traced: {error.msg}. "
            "Move part of it to a function."
        ) from None


def _own_nodes(nodes: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """Those in the same scope."""
    waiting = list(nodes)
    while waiting:
        yield (node := waiting.pop())
        if isinstance(node, ast.comprehension):
            waiting += [node.iter, *node.ifs]
        elif not isinstance(node, (*_SCOPES, ast.Name, ast.Constant)):
            waiting += ast.iter_child_nodes(node)


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Those inside, at any depth."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield child
            yield from _statements(child)


def _bound_names(node: ast.AST) -> Iterator[str]:
    for each in _own_nodes([node]):
        if isinstance(each, ast.Name) and not isinstance(each.ctx, ast.Load):
            yield each.id
        elif isinstance(each, ast.alias):
            yield (each.asname or each.name).partition(".")[0]
        elif isinstance(each, ast.FunctionDef | ast.ClassDef | ast.MatchAs | ast.MatchStar) and each.name:
            yield each.name


def _call(name: str, *arguments: ast.expr, owner: str = _RT) -> ast.Call:
    return ast.Call(ast.Attribute(ast.Name(owner, ast.Load()), name, ast.Load()), list(arguments), [])


def _lambda(body: ast.expr, *parameters: str) -> ast.Lambda:
    return ast.Lambda(ast.arguments([], [ast.arg(name) for name in parameters], None, [], [], None, []), body)


def _placed(new: Any, old: Any) -> Any:
    """Give the new nodes at the top of a tree the start of `old`."""
    if "lineno" in new._attributes:
        if getattr(new, "lineno", None) is not None:
            return new
        new.lineno = new.end_lineno = old.lineno
        new.col_offset = new.end_col_offset = old.col_offset
    for child in ast.iter_child_nodes(new):
        _placed(child, old)
    return new


class _Reads(ast.NodeTransformer):
    """A variable that a branch or a loop sets may hold a merge that is yet to be made, which `read` makes."""

    def __init__(self, function: source.Definition, code: CodeType) -> None:
        constructs = (
            node for node in _statements(function) if isinstance(node, ast.If | ast.For | ast.While)
        )
        self._names = {name for node in constructs for name in _bound_names(node)} | set(code.co_freevars)

    def visit_Name(self, node: ast.Name) -> Any:
        if isinstance(node.ctx, ast.Load) and node.id in self._names:
            return ast.copy_location(_placed(_call("read", node), node), node)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        self.generic_visit(node)
        if not isinstance(node.target, ast.Name):
            return node
        name = node.target.id
        refresh = ast.Assign([ast.Name(name, ast.Store())], _call("read", ast.Name(name, ast.Load())))
        return [_placed(refresh, node), node]

    def visit_match_case(self, node: ast.match_case) -> ast.AST:
        pattern, node.pattern = node.pattern, ast.MatchAs()
        self.generic_visit(node)
        node.pattern = pattern
        return node


class _Template(ast.NodeTransformer):
    def __init__(self, parts: dict[str, Any]) -> None:
        self._parts = parts

    def visit_Name(self, node: ast.Name) -> Any:
        part = self._parts[node.id]
        if isinstance(part, str):
            return ast.Name(part, node.ctx)
        if isinstance(part, tuple):
            return ast.Tuple([ast.Name(name, ast.Store()) for name in part], ast.Store())
        return part

    def visit_Expr(self, node: ast.Expr) -> Any:
        return self.visit(node.value) or [ast.Pass()]


class _Rewriter(ast.NodeTransformer):
    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._function = self._loop = ""
        self._globals: set[str] = set()

    def _fresh(self) -> str:
        return f"{_RT}{next(self._numbers)}"

    def _block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        holder = ast.Module(statements, [])
        self.generic_visit(holder)
        return holder.body

    def _fill(self, template: str, node: ast.stmt, names: Sequence[str], **parts: Any) -> list[ast.stmt]:
        tree = ast.parse(template)
        for each in ast.walk(tree):
            if "lineno" in each._attributes:
                each.lineno = None  # type: ignore[attr-defined]
        parts |= {"RT": _RT, "NAMES": tuple(names), "LISTED": ast.Constant(tuple(names))}  # type: ignore[arg-type]
        return _placed(_Template(parts).visit(tree), node).body  # type: ignore[no-any-return]

    def _assigned(self, node: ast.stmt) -> list[str]:
        return sorted(set(_bound_names(node)) - self._globals)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        inside = list(_own_nodes(node.body))
        if any(isinstance(each, ast.Yield | ast.YieldFrom) for each in inside):
            return node
        outer = self._function, self._globals
        self._function = self._fresh()
        self._globals = {name for each in inside if isinstance(each, ast.Global) for name in each.names}
        declarations = [each for each in inside if isinstance(each, ast.Global | ast.Nonlocal)]
        node.body = [
            *declarations,
            *self._fill(_FUNCTION, node, (), b=self._function, BODY=self._block(node.body)),
        ]
        self._function, self._globals = outer
        return node

    def visit_Global(self, node: ast.stmt) -> ast.AST:
        return ast.copy_location(ast.Pass(), node)  # It has moved to the top, ahead of the templates' uses.

    visit_Nonlocal = visit_Global

    def visit_ClassDef(self, node: ast.stmt) -> ast.AST:
        return node

    visit_AsyncFunctionDef = visit_ClassDef

    def visit_If(self, node: ast.If) -> Any:
        names, test = self._assigned(node), self._test(node.test)
        body, otherwise = self._block(node.body), self._block(node.orelse)
        return self._fill(_IF, node, names, b=self._fresh(), TEST=test, BODY=body, ELSE=otherwise)

    def _loop_from(self, template: str, node: ast.For | ast.While, names: list[str], **parts: Any) -> Any:
        outer, self._loop = self._loop, self._fresh()
        parts |= {"b": self._loop, "BODY": self._block(node.body)}
        self._loop = outer
        return self._fill(template + _AFTER_LOOP, node, names, ELSE=self._block(node.orelse), **parts)

    def visit_For(self, node: ast.For) -> Any:
        names, was_call = self._assigned(node), isinstance(node.iter, ast.Call) and not _is_read(node.iter)
        iterable = self.visit(node.iter)
        if was_call:
            iterable.func.func.attr = "iterable_maker"
        return self._loop_from(_FOR, node, names, ITERABLE=iterable, TARGET=node.target)

    def visit_While(self, node: ast.While) -> Any:
        names, endless = self._assigned(node), isinstance(node.test, ast.Constant) and bool(node.test.value)
        return self._loop_from(_WHILE, node, names, ENDLESS=ast.Constant(endless), TEST=self._test(node.test))

    def visit_Break(self, node: ast.Break) -> Any:
        return _placed(ast.Expr(_call("on_break", owner=self._loop)), node)

    def visit_Continue(self, node: ast.Continue) -> Any:
        return _placed(ast.Expr(_call("on_continue", owner=self._loop)), node)

    def visit_Return(self, node: ast.Return) -> Any:
        value = [self.visit(node.value)] if node.value else []
        return _placed(ast.Expr(_call("on_return", *value, owner=self._function)), node)

    def visit_Try(self, node: ast.Try) -> Any:
        if node.finalbody and any(isinstance(each, _JUMPS) for each in _own_nodes([node])):
            return _placed(ast.Expr(_call("refuse_finally")), node)
        self.generic_visit(node)
        if node.handlers:
            passed_on = ast.ExceptHandler(_call("Unreachable").func, None, [ast.Raise()])
            node.handlers.insert(0, _placed(passed_on, node))
        return node

    def visit_Assert(self, node: ast.Assert) -> Any:
        node.test = _placed(_call("holds", self._test(node.test)), node)
        return node

    def _watched(self, node: ast.stmt) -> Any:
        """A statement that may change an object is checked at once, so that the error has its line."""
        self.generic_visit(node)
        return [node, _placed(ast.Expr(_call("check_unchanged")), node)]

    visit_Expr = visit_AugAssign = visit_Delete = _watched

    def visit_Assign(self, node: ast.Assign) -> Any:
        is_plain = all(isinstance(target, ast.Name) for target in node.targets)
        return self.generic_visit(node) if is_plain else self._watched(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if not _is_read(node):
            self.generic_visit(node)
            node.func = ast.copy_location(_placed(_call("callee", node.func), node), node.func)
        return node

    def _test(self, node: ast.expr) -> ast.expr:
        """Where only truth matters, the operands of `and` and `or` need not share a type."""
        if isinstance(node, ast.BoolOp) and not _binds(node):
            return self._chain(
                node, [_placed(_call("truth", self._test(each)), each) for each in node.values]
            )
        return self.visit(node)  # type: ignore[no-any-return]

    def _chain(self, node: ast.BoolOp, operands: list[ast.expr]) -> ast.expr:
        result = operands[-1]
        for operand in reversed(operands[:-1]):
            result = _call("both" if isinstance(node.op, ast.And) else "either", operand, _lambda(result))
        return _placed(result, node)  # type: ignore[no-any-return]

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        if _binds(node):
            return self.generic_visit(node)
        return self._chain(node, [self.visit(each) for each in node.values])

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if not isinstance(node.op, ast.Not):
            return self.generic_visit(node)
        return _placed(_call("negation", self._test(node.operand)), node)

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        if _binds(node):
            return self.generic_visit(node)
        sides = (_lambda(self.visit(side)) for side in (node.body, node.orelse))
        return _placed(_call("choose", self._test(node.test), *sides), node)

    def visit_Compare(self, node: ast.Compare) -> Any:
        self.generic_visit(node)
        if len(node.ops) > 1 and _binds(node):
            return node
        return _placed(self._comparisons(node.left, node.ops, node.comparators), node)

    def _comparisons(self, left: ast.expr, relations: list[ast.cmpop], rest: list[ast.expr]) -> ast.expr:
        if len(rest) == 1:
            return _related(left, relations[0], rest[0])
        names = self._fresh(), self._fresh()
        first, second = (ast.Name(name, ast.Load()) for name in names)
        later = _lambda(self._comparisons(second, relations[1:], rest[1:]))
        body = _call("both", _related(first, relations[0], second), later)
        return ast.Call(_lambda(body, *names), [left, rest[0]], [])


def _related(left: ast.expr, relation: ast.cmpop, right: ast.expr) -> ast.expr:
    """A value cannot overload `is`, nor `in` from the left."""
    if not isinstance(relation, ast.Is | ast.IsNot | ast.In | ast.NotIn):
        return ast.Compare(left, [relation], [right])
    call = _call("is_same" if isinstance(relation, ast.Is | ast.IsNot) else "is_in", left, right)
    return _call("negation", call) if isinstance(relation, ast.IsNot | ast.NotIn) else call


def _is_read(node: ast.Call) -> bool:
    return isinstance(node.func, ast.Attribute) and getattr(node.func.value, "id", "") == _RT


def _binds(node: ast.expr) -> bool:
    """`:=` and `super()` mean something else in a lambda. Left as it is, a run-time operand raises."""
    return any(
        isinstance(each, ast.NamedExpr) or getattr(each, "id", "") == "super" for each in ast.walk(node)
    )
