"""Lists of detections, and species that were present but not counted."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import occzoo as oz
from tests.conftest import quick_fit

HEARD = "site,visit,species,y\nfen,1,pipit,1\nfen,1,wren,2\nfen,2,wren,1\nmoor,2,pipit,3\n"
MADE = "site,visit,wind,effort\nfen,1,3,10\nfen,2,4,10\nmoor,01,5,5\nmoor,2,6,10\ndune,1,7,10\n"


@pytest.mark.parametrize(
    ("text", "sites"),
    [
        (HEARD, None),
        ("site,visit,y\nfen,1,1\nfen,3,1\nmoor,2,1\n", None),
        ("site,y\nfen,1\nmoor,1\n", "site,x\nfen,1\nmoor,2\ndune,3\n"),
    ],
    ids=["species", "one species", "fewer sites than the sites table"],
)
def test_a_list_without_zeros_is_refused(write, text, sites):
    tables = write(text), sites and write(sites, "sites.csv")
    with pytest.raises(oz.InputError, match=r"no 0.*checklists=.*zero_fill=True.*zero_fill=False"):
        oz.read_survey(*tables)
    assert np.nanmin(oz.read_survey(*tables, zero_fill=False).y) == 1


def test_each_listed_visit_gives_zeros(write):
    survey = oz.read_survey(write(HEARD), zero_fill=True)
    assert survey.y.tolist() == [[1, 2], [0, 1], [3, 0]]
    assert "Zeros filled in for the 3 visits" in repr(survey)


def test_checklists_add_the_visits_that_found_nothing_and_their_covariates(write):
    survey = oz.read_survey(write(HEARD), checklists=write(MADE, "made.csv"))
    assert survey.y.tolist() == [[1, 2], [0, 1], [0, 0], [3, 0], [0, 0]]
    assert survey.visits["wind"].tolist() == [3, 4, 5, 6, 7] and survey.full_effort == 10


def test_rows_alone_are_detections_and_need_only_the_checklists_id(write):
    listed = write("list,species\nS9,owl\nS9,owl\nS12,wren\n")
    made = write("list,site,day\nS9,a,1\nS10,a,2\nS12,b,3\n", "made.csv")
    with pytest.raises(oz.InputError, match="site="):
        oz.read_survey(listed, visit="list")
    survey = oz.read_survey(listed, checklists=made, visit="list")
    assert survey.y.tolist() == [[1, 0], [0, 0], [0, 1]] and "1 rows repeat" in repr(survey)


def test_a_list_with_no_response_is_told_of_zero_fill(write):
    path = write("site,date,species\na,2024-05-03,owl\na,2024-05-20,wren\n")
    with pytest.raises(oz.InputError, match="each row is a detection, pass zero_fill=True"):
        oz.read_survey(path, visit="date")
    made = write("site;date\na;3/5/2024\na;10/5/2024\na;20/5/2024\n", "made.csv")
    assert oz.read_survey(path, visit="date", zero_fill=True).y.tolist() == [[1, 0], [0, 1]]
    assert oz.read_survey(path, visit="date", checklists=made).y.tolist() == [[1, 0], [0, 0], [0, 1]]


@pytest.mark.parametrize("nothing", ["None,0", "no birds,", ",", ",0"])
def test_a_row_may_say_that_its_visit_found_nothing(write, nothing):
    survey = oz.read_survey(write(f"site,visit,species,n\na,1,owl,2\na,2,{nothing}\n"), zero_fill=True, y="n")
    assert survey.species == ("owl",) and survey.y.ravel().tolist() == [2, 0]


def test_beside_zeros_a_blank_is_missing(write):
    survey = oz.read_survey(write("site,visit,species,y\na,1,owl,2\na,1,tit,NA\na,2,tit,0\n"), zero_fill=True)
    assert np.array_equal(survey.y, [[2, np.nan], [0, 0]], equal_nan=True)


def test_what_only_detections_tell_is_missing_on_other_visits(write):
    listed = write("site,visit,species,noise,elev\na,1,owl,2,90\na,2,owl,3,90\n")
    survey = oz.read_survey(listed, checklists=write("site,visit\na,1\na,2\na,3\n", "made.csv"))
    assert survey.visits["noise"].isna().tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("listed", "made", "message"),
    [
        (HEARD, MADE.replace("moor,2,", "Moor,2,"), "site 'moor', visit 2, but no such visit in made.csv"),
        (HEARD, MADE + "fen,2,9,10\n", "line 7, site 'fen', visit 2 is listed again"),
        (HEARD, MADE.replace("site", "plot"), "no 'site' column in made.csv"),
        ("site,species\nfen,owl\n", MADE, "needs the column 'visit'"),
        (
            "site,visit,species,y\na,1,owl,2\na,2,tit,NA\n",
            None,
            "'tit', visit 2, the species is listed with no number",
        ),
        ("site,visit,species,Count\na,1,owl,2\na,2,tit,0\n", None, "Pass y='Count'"),
        ("site,y1,y2\nfen,1,1\n", "site\nfen\n", "column a visit"),
        ("site,visit,y\nfen,1,1\n", None, "cannot show a miss.*checklists="),
    ],
)
def test_lists_that_cannot_be_filled(write, listed, made, message):
    with pytest.raises(oz.InputError, match=message):
        oz.read_survey(write(listed), zero_fill=True, checklists=made and write(made, "made.csv"))


@given(st.lists(st.integers(0, 3), min_size=24, max_size=24), st.randoms())
def test_a_list_and_its_checklists_give_the_whole_table(counts, random):
    ids = pd.MultiIndex.from_product([list("abc"), [2030, 2031], [1, 2], ["owl", "wren"]])
    whole = ids.to_frame(index=False, name=["site", "season", "visit", "species"]).assign(
        y=[1, 1, 0, *counts[3:]]
    )
    listed = whole[whole["y"] > 0].sample(frac=1, random_state=random.randrange(100))
    made = whole.drop(columns=["species", "y"]).drop_duplicates()
    assert oz.read_survey(listed, checklists=made) == oz.read_survey(whole)


@pytest.mark.parametrize(
    "text",
    ["site,visit,y\nquay,1,X\nquay,2,2\nweir,1,tmtt\nweir,2,0\n", "site,y1,y2\nquay,x,2\nweir,TMTT,0\n"],
)
def test_present_but_uncounted_serves_detections_and_never_counts(write, tmp_path, text):
    survey = oz.read_survey(write(text))
    survey.to_csv(tmp_path / "tidy")
    for each in (survey, oz.read_survey(tmp_path / "tidy"), survey.select(sites="weir")):
        for model in (oz.NMixture(), oz.CountDetection(), oz.MultiState()):
            with pytest.raises(
                oz.InputError, match=r"visit 1 the species was only noted as present.*to_detections"
            ):
                model.fit(each)
    with pytest.raises(oz.InputError, match="only noted as present"):
        survey.pool(2, combine="sum")
    assert survey.to_detections().y.ravel().tolist() == [1, 1, 1, 0]
    assert len(quick_fit(oz.RoyleNichols(), survey.to_detections(), chains=1, draws=10).summary()) == 2


def test_a_counted_species_is_free_of_anothers_marks(write):
    survey = oz.read_survey(write("site,visit,owl,wren\na,1,X,3\na,2,0,0\n"), species=["owl", "wren"])
    assert len(oz.NMixture().coefficients(survey.select(species="wren"))) == 2
    assert len(oz.Occupancy().coefficients(survey.select(species="owl"))) == 2


def test_another_word_for_present_is_told_of_x(write):
    with pytest.raises(oz.InputError, match=r"'many'.*NA means not surveyed.*write X"):
        oz.read_survey(write("site,y1,y2\na,many,0\nb,1,0\n"))


def test_a_species_own_column_holds_its_detections_and_is_no_list():
    visits = pd.DataFrame({"site": [1, 1, 2], "visit": [1, 2, 1]})
    fox, cat = visits.assign(Fox=[1, 0, 0]), visits.assign(Cat=[0, 0, 1])
    for keywords in ({}, {"zero_fill": True}):
        survey = oz.read_survey({"fox": fox, "cat": cat}, **keywords)
        assert survey.select(species="fox").y.ravel().tolist() == [1, 0, 0] and survey.y.sum() == 2
    with pytest.raises(oz.InputError, match=r"cannot show a miss.*y="):
        oz.read_survey({"vulpes": fox, "felis": cat}, zero_fill=True)


@pytest.mark.parametrize(
    "north", [[3767154, 3766804], [-45.1, -45.3], [0, 7]], ids=["UTM", "degrees", "grid"]
)
def test_a_coordinate_is_not_taken_for_the_detections(north):
    places = pd.DataFrame({"site": [1, 2], "X": [3, 4], "Y": north})
    table = places.merge(pd.DataFrame({"site": [1, 1, 2], "visit": [1, 2, 1], "fox": [1, 2, 0]}))
    listed = table.assign(species="fox").drop(columns="fox")
    for unclear, keywords in [(table, {}), (listed, {"zero_fill": True})]:
        with pytest.raises(oz.InputError, match=r"'Y' looks like a coordinate.*y="):
            oz.read_survey(unclear, **keywords)
    for survey in (oz.read_survey(table, y="fox"), oz.read_survey({"fox": table})):
        assert survey.y.ravel().tolist() == [1, 2, 0]


def test_a_northing_may_change_between_visits():
    table = pd.DataFrame({"site": 1, "visit": [1, 2], "x": 234870.1, "y": [3767154, 3767160], "seen": [0, 2]})
    with pytest.raises(oz.InputError, match="looks like a coordinate"):
        oz.read_survey(table)
    assert oz.read_survey(table, y="seen").y.ravel().tolist() == [0, 2]


def test_on_single_visits_a_coordinate_is_told_from_counts():
    table = pd.DataFrame({"site": [1, 2], "x": [5.1, 5.2], "y": [45.2, 45.3]})
    with pytest.raises(oz.InputError, match="looks like a coordinate"):
        oz.read_survey(table)
    for counts in (table.assign(y=[0, 4]), table.assign(y=[2, 4], trials=5)):
        assert oz.read_survey(counts).y.max() == 4


def test_one_species_list_beside_anothers_whole_table_is_refused():
    fox = pd.DataFrame({"site": [1, 1, 2], "visit": [1, 2, 1], "y": [1, 0, 0]})
    tables = {"fox": fox, "cat": fox.assign(y=1)[2:]}
    with pytest.raises(oz.InputError, match="detections of 'cat' hold no 0"):
        oz.read_survey(tables)
    assert oz.read_survey(tables, zero_fill=True).y[:, 0].tolist() == [0, 0, 1]
    assert np.isnan(oz.read_survey(tables, zero_fill=False).y[:2, 0]).all()
    assert not oz.read_survey(tables | {"cat": fox.assign(y=1)}).notes
