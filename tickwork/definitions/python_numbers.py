"""Keeping the spelling of a Python file's numbers, so that the default 1.10 is not saved as 1.1."""

import ast
from importlib.util import decode_source
from pathlib import Path

from tickwork.common import json_numbers

_READER = f"__import__({json_numbers.__name__!r}, fromlist=['Spelled']).Spelled"


def parse(path: str) -> ast.Module:
    """In the tree, a float that would be written another way is a `Spelled`, which is a float."""
    source = Path(path).read_bytes()
    tree = ast.parse(source, path)
    _Speller(decode_source(source).encode().split(b"\n")).visit(tree)
    return tree


class _Speller(ast.NodeTransformer):
    def __init__(self, lines: list[bytes]) -> None:
        self._lines = lines

    def visit(self, node: ast.AST) -> ast.AST:
        match node:
            case ast.pattern() | ast.JoinedStr():  # A call cannot stand in one, or is of no use.
                return node
            case ast.Constant(float()) | ast.UnaryOp(ast.USub(), ast.Constant(float())):
                text = self._lines[node.lineno - 1][node.col_offset : node.end_col_offset].decode()
                if json_numbers.FLOAT.fullmatch(text) and text != str(float(text)):
                    call = ast.parse(f"{_READER}({text!r})", mode="eval").body
                    for part in ast.walk(call):
                        ast.copy_location(part, node)
                    return call
        return self.generic_visit(node)
