"""MFMA and WMMA instructions as rows: their shapes, lane layouts and arithmetic."""

from lanewise.matrix.catalogue import instruction, instructions
from lanewise.matrix.fragments import convert_fragment
from lanewise.matrix.op import MatrixOp
from lanewise.matrix.operand import Location, Operand

__all__ = ["Location", "MatrixOp", "Operand", "convert_fragment", "instruction", "instructions"]
