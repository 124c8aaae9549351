"""A kernel is compiled again when anything that it read has changed."""

import argparse
import array
import functools
import types

import numpy as np
import pytest

import lanewise as lw
from lanewise import tile
from lanewise.errors import TileError
from lanewise.tile import Const, Ptr, i32

SETTING = 1


class Base:
    __slots__ = ("slot",)
    inherited = 1

    @property
    def computed(self):
        return SETTING

    @staticmethod
    def fixed():
        return SETTING


class Derived(Base):
    __slots__ = ()


def keyword(*, value=1):
    return value


def constant():
    return 1


def plain():
    return SETTING


thing, options, numbers = Derived(), argparse.Namespace(value=1), array.array("i", [1])
thing.slot = constant.value = 1
uncached = functools.lru_cache(maxsize=0)(plain)
module = types.ModuleType("settings")
module.value = 1


def holding(held):
    return lambda: held.value


@tile.kernel
def report(out: Ptr[i32], read: Const[object]):
    out[0] = read()


def set_global(patch):
    patch.setitem(globals(), "SETTING", 2)


CASES = {
    "global of a property": (lambda: thing.computed, set_global),
    "global of a static method": (lambda: Derived.fixed(), set_global),
    "global of a wrapped function": (lambda: uncached(), set_global),
    "attribute of a base class": (lambda: thing.inherited, lambda patch: patch.setattr(Base, "inherited", 2)),
    "slot of a base class": (lambda: thing.slot, lambda patch: patch.setattr(thing, "slot", 2)),
    "parsed option": (lambda: options.value, lambda patch: patch.setattr(options, "value", 2)),
    "keyword default": (keyword, lambda patch: patch.setitem(keyword.__kwdefaults__, "value", 2)),
    "attribute of a function": (lambda: constant.value, lambda patch: patch.setattr(constant, "value", 2)),
    "reloaded function": (constant, lambda patch: patch.setattr(constant, "__code__", (lambda: 2).__code__)),
    "module in a closure": (holding(module), lambda patch: patch.setattr(module, "value", 2)),
    "array": (lambda: len(numbers), lambda patch: numbers.append(0)),
}


@pytest.mark.parametrize("read, change", CASES.values(), ids=CASES)
def test_a_change_reaches_the_kernel(read, change, monkeypatch):
    device, out = lw.Device(), np.zeros(1, np.int32)
    report[device, 1](out, read)
    assert out[0] == read()
    assert report.compile(device.target, read=read) is report.compile(device.target, read=read)
    before = read()
    change(monkeypatch)
    report[device, 1](out, read)
    assert out[0] == read() != before


def test_a_parsed_option_cannot_change_in_a_run_time_loop():
    counts = argparse.Namespace(rounds=0)

    def count():
        for _ in range(tile.thread_id()):
            counts.rounds += 1
        return counts.rounds

    with pytest.raises(TileError, match="`counts` is a Python object, and changes inside"):
        report.compile("gfx942", read=count)
