"""An editor can complete and explain each option, and the entry points agree on them."""

import dataclasses
import inspect
import re
from typing import get_args

import pytest

import foldwise as fw
from foldwise.report.plots import MAPS, OF_EACH, OF_SEARCH
from foldwise.results import PlotKind
from foldwise.search.options import Options, StrategyName
from foldwise.strategies import STRATEGIES


@pytest.mark.parametrize("entry", [fw.minimize, fw.Tuner, fw.SearchCV])
def test_each_option_is_written_out_and_described(entry):
    parameters = inspect.signature(entry).parameters
    section = inspect.getdoc(entry).split("----------\n")[1].partition("\n\n")[0]
    assert set(", ".join(re.findall(r"^\w.*", section, re.M)).split(", ")) == parameters.keys()
    for field in dataclasses.fields(Options):
        if field.name in parameters and (entry, field.name) != (fw.SearchCV, "on_interrupt"):
            assert repr(parameters[field.name].default) == repr(field.default)


def test_minimize_and_maximize_take_every_option():
    assert str(inspect.signature(fw.maximize)) == str(inspect.signature(fw.minimize))
    assert inspect.signature(fw.minimize).parameters.keys() >= set(Options.names())


def test_the_listed_choices_are_those_that_work():
    assert set(get_args(StrategyName)) == set(STRATEGIES)
    assert set(get_args(PlotKind)) == {*OF_SEARCH, *OF_EACH, *MAPS}
