import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from occzoo import InputError
from occzoo.predictors.design import Design
from occzoo.predictors.formula import read_formula
from occzoo.predictors.syntax import parse
from occzoo.predictors.unseen import Unseen


def simulated(rng):
    return pd.DataFrame({"x": rng.uniform(1, 5, 30), "z": rng.normal(size=30), "tree cover": rng.random(30)})


FRAME = simulated(np.random.default_rng(0))
FRAME["zone"], FRAME["soil"] = ["west", "east", "north"] * 10, ["clay"] * 15 + ["sand"] * 15
FRAME["size"] = pd.Categorical(["small", "large"] * 15, ["unused", "small", "large"])
FRAME["year"], FRAME["baited"] = [9, 10, 11] * 10, FRAME["z"] > 0
FRAME["día.1"], FRAME["when"] = FRAME["z"], pd.date_range("2024-01-30 06:30", periods=30)
X, Z = FRAME["x"], FRAME["z"]


def learn(text, frame=FRAME):
    formula = read_formula(text)
    return Design.learn(formula, frame[formula.columns], np.ones(len(frame), dtype=bool))


def columns(text, frame=FRAME):
    fixed = learn(text).fixed
    return pd.DataFrame(fixed.columns(frame).values, columns=fixed.labels)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("~1", "Intercept"),
        ("x - 1", "x"),
        ("~ x * zone", "Intercept x zone[north] zone[west] x:zone[north] x:zone[west]"),
        ("~ 0 + soil + size", "soil[clay] soil[sand] size[large]"),
        ("~ soil / x", "Intercept soil[sand] soil[clay]:x soil[sand]:x"),
        ("~ x*z - z:x", "Intercept x z"),
        ("~ x:z + z:x + x", "Intercept x x:z"),
        ("~ (x + z + baited)^2", "Intercept x z baited x:z x:baited z:baited"),
        ("~ factor(year) + día.1", "Intercept factor(year)[10] factor(year)[11] día.1"),
        ("~ I(x**2)", "Intercept I(x^2)"),
    ],
)
def test_terms_expand_as_in_r(text, labels):
    assert list(columns(text)) == labels.split()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I(-x^2)", -(X**2)),
        ("I(x^2^0.5)", X ** (2**0.5)),
        ("I(x^-1 * 2)", 2 / X),
        ("I(1e-3 * x - z - 1)", 1e-3 * X - Z - 1),
        ("scale(x)", (X - X.mean()) / X.std(ddof=1)),
        ("scale(x, scale=FALSE)", X - X.mean()),
        ("log(x, 10)", np.log10(X)),
        ("sqrt(abs(z))", np.abs(Z) ** 0.5),
        ("`tree cover`", FRAME["tree cover"]),
        ("I(x > 2 & zone == 'east')", (X > 2) & (FRAME["zone"] == "east")),
        ("I(zone %in% c('east', 'west'))", FRAME["zone"] != "north"),
        ("factor(soil, ref='sand')", FRAME["soil"] == "clay"),
        ("yday(when)", np.arange(30, 60)),
        ("hour(when)", np.full(30, 6.5)),
    ],
)
def test_values(text, expected):
    assert_allclose(columns(text).iloc[:, 1], np.asarray(expected, float))


def test_parentheses_keep_terms_apart():
    assert_allclose(columns("I((x+z)*2) + I(x+z*2)").iloc[:, 1:].T, [(X + Z) * 2, X + Z * 2])


def test_poly_is_orthonormal():
    values = columns("poly(x, 3)").to_numpy()[:, 1:]
    assert_allclose(values.T @ values, np.eye(3), atol=1e-12)


@pytest.mark.parametrize(
    "text", ["scale(x) + I(scale(x)^2)", "poly(scale(x), 2) * zone", "factor(zone, ref='west')"]
)
@pytest.mark.parametrize("rows", [[4], [2, 1]])
def test_new_rows_use_what_was_learned(text, rows):
    new = FRAME.iloc[rows].astype({"zone": pd.CategoricalDtype(["west", "north", "east"])})
    assert_allclose(columns(text, new), columns(text).iloc[rows])


def test_an_unseen_level_is_named():
    with pytest.raises(InputError, match="level 'south'"):
        columns("zone", FRAME.assign(zone="south"))


def test_an_offset_has_no_coefficient():
    design = learn("z + offset(log(x))")
    assert_allclose(
        design.evaluate(FRAME, np.array([[0.5, 2.0]]), None, {}, Unseen())[0], 0.5 + 2 * Z + np.log(X)
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x z + zone", "unexpected 'z'"),
        ("x) + z", r"unexpected '\)'"),
        ("scale(x).abs()", "unexpected '.abs'"),
        ("y ~ x", "nothing to the left"),
        ("x + x^2", r"write I\(x\^2\)"),
        ("2*x", "inside I"),
        ("x - z", r"use I\(x - z\)"),
        ("~", "ends too soon"),
        ("~ .", "name them"),
        ("`tree", "cannot read"),
        ("log(z)", "not a finite number where z = -"),
        ("I(log(z) > 0)", "not a finite number"),
        ("log(zone)", "needs numbers"),
        ("when", "dates as numbers"),
        ("factor(zone, ref='West')", "Did you mean 'west'"),
        ("I(zone == 'esat')", "no row has 'esat'"),
        ("scale(x, sd=2)", "unexpected keyword"),
        ("poly(year, 3)", "more than 3 distinct"),
        ("__import__('os')", "cannot be used"),
        ("I(x.__class__.mro())", "cannot be used"),
        ("np.load('file')", "cannot be used"),
        ("(" * 400 + "x" + ")" * 400, "limit"),
        ("*".join("abcdefghijklmnopqrstuvw"), "limit"),
        ("I(" + "+".join("x" * 5000) + ")", "limit"),
        ("s(year)", r"In s\(year\), k=10 is more than the 3 distinct"),
        ("te(x, year)", r"In te\(x, year\), k=5 is more than the 3 distinct"),
        ("s(zone)", r"s\(zone\) needs numbers"),
        ("gp(x, zone)", r"gp\(x, zone\) needs numbers"),
        ("(1|I(x > 0))", r"\(1\|I\(x > 0\)\) has one level"),
        ("s(x, df=4)", "no option df"),
        ("s(x, bs='re')", r"written \(1\|g\)"),
        ("s(x, bs=cr)", "quoted text"),
        ("s(x, period=24)", "only for bs='cc'"),
        ("s(x, z, bs='ds', m=c(1, 0))", "m must be"),
        ("s(x, I(2 * x))", "one line"),
        ("s(x):zone", "takes by="),
        ("s(x) + s(x, k=5)", "both have the coefficient"),
        ("x + 1|zone", "own parentheses"),
    ],
    ids=lambda text: text[:40],
)
def test_faults_are_named(text, message):
    with pytest.raises(InputError, match=message):
        learn(text)


EXPRESSIONS = st.recursive(
    st.sampled_from(["x", "z", "2", "0.5"]),
    lambda inner: st.one_of(
        st.tuples(inner, st.sampled_from("+-*/"), inner).map("".join),
        inner.map("({})".format),
        inner.map("-({})^2".format),
    ),
    max_leaves=8,
)


@given(EXPRESSIONS)
def test_arithmetic_agrees_with_pandas_and_survives_printing(text):
    text = f"I(x + {text})"
    assert parse(str(parse(text))) == parse(text)
    try:
        ours = columns(text).iloc[:, 1]
    except InputError as error:
        assert "not a finite number" in str(error)
    else:
        assert_allclose(ours, FRAME.eval(text[1:].replace("^", "**")), atol=1e-9)


@given(
    st.lists(
        st.sampled_from([*"xz12()+-*:^|,='~ ", "zone", "I(", "log(", "poly(", "factor(", "c("]), max_size=10
    )
)
def test_any_text_gives_a_design_or_an_input_error(tokens):
    try:
        formula = read_formula(" ".join(tokens))
    except InputError:
        return
    try:
        design = learn(formula.text)
    except InputError:
        return
    assert np.isfinite(design.fixed.columns(FRAME).values).all()
