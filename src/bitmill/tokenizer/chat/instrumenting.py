"""Rewrites a template's syntax tree, so that it counts its steps and labels what it writes."""

from typing import Any

from jinja2 import compiler, nodes
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.visitor import NodeTransformer

from bitmill.errors import UnsupportedError
from bitmill.tokenizer.chat import operations
from bitmill.tokenizer.chat.labels import TRUSTED, with_label

_STEPS_OF_A_CALL = 12
_STEPS_OF_AN_ITEM = 8


class Generation(Extension):
    """`{% generation %}` encloses what the assistant says."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.CallBlock(_operation("generated"), [], [], body).set_lineno(line)


class Instrumenter(NodeTransformer):
    """Rewrites a tree, appending its labelled string literals to the environment's `literals`."""

    def __init__(self, literals: list[str]) -> None:
        self._literals = literals

    def get_visitor(self, node: nodes.Node) -> Any:
        match node:
            case nodes.Const(value=str(text)) | nodes.TemplateData(data=text):
                return lambda _: self._literal(text)
            case nodes.Output():
                return self._output
            case nodes.Add():
                return lambda _: _operation("add", *self._terms(node))
            case nodes.Concat():
                return lambda _: _operation("concatenate_values", *map(self.visit, node.nodes))
            case nodes.BinExpr() if not isinstance(node, nodes.And | nodes.Or):
                return self._calculation
            case nodes.Neg() | nodes.Pos() if not _is_constant(node):
                return self._sign
            case nodes.Compare():
                return self._comparison
            case nodes.Getitem():
                return self._item
            case nodes.Pair():
                return self._pair
            case nodes.Call() | nodes.Filter() | nodes.Test():
                return self._call
            case nodes.For() | nodes.Macro() | nodes.CallBlock() | nodes.Block():
                return self._repeatable
            case nodes.EvalContextModifier():
                raise UnsupportedError("a chat template cannot use {% autoescape %}")
        return None

    def _literal(self, text: str) -> nodes.Expr:
        self._literals.append(with_label(text, TRUSTED))
        return nodes.EnvironmentAttribute(f"literals[{len(self._literals) - 1}]")

    def _output(self, node: nodes.Output) -> nodes.Node:
        """Rewrite `{{ a ~ b }}` as `{{ a }}{{ b }}`, and turn each part into strings."""
        groups = [part.nodes if isinstance(part, nodes.Concat) else [part] for part in node.nodes]
        node.nodes = [self._written(part) for group in groups for part in group]
        return node

    def _written(self, node: nodes.Expr) -> nodes.Expr:
        if isinstance(node, nodes.Add):
            return nodes.Tuple([_operation("written_sum", *self._terms(node))], "load")
        part = self.visit(node)
        return part if isinstance(part, nodes.EnvironmentAttribute) else _operation("as_text", part)

    def _terms(self, node: nodes.Expr) -> list[nodes.Node]:
        terms = []
        while isinstance(node, nodes.Add):
            terms.append(node.right)
            node = node.left
        return [self.visit(term) for term in (node, *reversed(terms))]

    def _calculation(self, node: nodes.BinExpr) -> nodes.Node:
        sides = map(self.visit, (node.left, node.right))
        return _operation("calculate", nodes.Const(node.operator), *sides)

    def _sign(self, node: nodes.UnaryExpr) -> nodes.Node:
        return _operation("signed", nodes.Const(node.operator), self.visit(node.node))

    def _comparison(self, node: nodes.Compare) -> nodes.Node:
        """Count reading the operands, unless a constant operand already bounds the work."""
        sides = [node.expr, *(operand.expr for operand in node.ops)]
        searches = [False, *(operand.op in ("in", "notin") for operand in node.ops)]
        is_cheap = len(sides) == 2 and (
            _is_constant(sides[1]) or (_is_constant(sides[0]) and not searches[1])
        )
        for at, side in enumerate(sides):
            if not _is_constant(side):
                side = self.visit(side)
                count = "searched" if searches[at] else "read"
                sides[at] = side if is_cheap else _operation(count, side)
        node.expr = sides[0]
        for operand, side in zip(node.ops, sides[1:], strict=True):
            operand.expr = side
        return node

    def _item(self, node: nodes.Getitem) -> nodes.Node:
        node.node = self.visit(node.node)
        if not isinstance(node.arg, nodes.Const):
            node.arg = self.visit(node.arg)
        return _operation("made", node) if isinstance(node.arg, nodes.Slice) else node

    def _pair(self, node: nodes.Pair) -> nodes.Node:
        is_constant = _is_constant(node.key)
        self.generic_visit(node)
        if not is_constant:
            node.key = _operation("read", node.key)  # it is hashed
        return node

    def _call(self, node: nodes.Call | nodes.Filter | nodes.Test) -> nodes.Node:
        self.generic_visit(node)
        if node.dyn_args is not None:
            node.dyn_args = _operation("unpacked", _operation("listed", node.dyn_args))
        if node.dyn_kwargs is not None:
            node.dyn_kwargs = _operation("unpacked", node.dyn_kwargs)
        return node

    def _repeatable(
        self, node: nodes.For | nodes.Macro | nodes.CallBlock | nodes.Block
    ) -> nodes.Node:
        """Charge each pass through a loop, macro or block as if it took every branch."""
        count = nodes.Const(_STEPS_OF_A_CALL + _steps_within(node))
        self.generic_visit(node)
        node.body.insert(0, nodes.ExprStmt(_operation("step", count)))
        if isinstance(node, nodes.For) and node.test is not None:
            tested = nodes.Const(_STEPS_OF_A_CALL + _steps(node.test))
            node.test = nodes.And(_operation("step", tested), node.test)
        return node


class CodeGenerator(compiler.CodeGenerator):
    """Calls bitmill's operations directly, without the sandbox's checks.

    That is safe because they are `ImportedName` nodes, which no template can write.
    """

    def visit_Call(  # noqa: N802
        self, node: nodes.Call, frame: compiler.Frame, forward_caller: bool = False
    ) -> None:
        if not isinstance(node.node, nodes.ImportedName):
            super().visit_Call(node, frame, forward_caller=forward_caller)
            return
        self.visit(node.node, frame)
        self.write("(caller" if forward_caller else "(")
        for argument in node.args:
            self.visit(argument, frame)
            self.write(", ")
        self.write(")")

    def visit_Output(self, node: nodes.Output, frame: compiler.Frame) -> None:  # noqa: N802
        """Write each part as it is. Jinja's version calls `str` on it, which drops the labels.

        A `Tuple` around a part says that it gives several strings.
        """
        for part in node.nodes:
            if isinstance(part, nodes.Tuple):
                self.writeline(f"{frame.buffer}.extend(" if frame.buffer else "yield from (", part)
                self.visit(part.items[0], frame)
                self.write(")")
            else:
                self.start_write(frame, part)
                self.visit(part, frame)
                self.end_write(frame)


def _operation(name: str, *arguments: nodes.Node) -> nodes.Call:
    function = nodes.ImportedName(f"{operations.__name__}.{name}")
    return nodes.Call(function, list(arguments), [], None, None)


def _is_constant(node: nodes.Node) -> bool:
    if isinstance(node, nodes.List | nodes.Tuple):
        return all(map(_is_constant, node.items))
    if isinstance(node, nodes.Neg | nodes.Pos):
        return isinstance(node.node, nodes.Const) and not isinstance(node.node.value, str)
    return isinstance(node, nodes.Const)


def _steps_within(node: nodes.Node) -> int:
    return sum(map(_steps, node.iter_child_nodes()))


def _steps(node: nodes.Node) -> int:
    if isinstance(node, nodes.For):  # its body is counted when it runs
        return _STEPS_OF_A_CALL + _steps(node.iter) + sum(map(_steps, node.else_))
    if isinstance(node, nodes.Const) and isinstance(node.value, str):
        return 1 + len(node.value) // 64
    if isinstance(node, nodes.List | nodes.Tuple | nodes.Dict):  # it holds each item in memory
        return _STEPS_OF_AN_ITEM * len(node.items) + 1 + _steps_within(node)
    is_call = isinstance(node, nodes.Call | nodes.Filter | nodes.Concat | nodes.Add | nodes.Mod)
    return (_STEPS_OF_A_CALL if is_call else 1) + _steps_within(node)
