"""The advice of `read_survey`'s messages works when it is followed, by a keyword or by a change to a file."""

import pytest

import occzoo as oz

WIDE, LONG = "site,y1,y2\na,1,0\nb,0,0\n", "site,visit,y\na,1,1\na,2,0\nb,1,0\n"
YEARS = "site,season,y1,y2\na,{},1,0\na,{},0,0\na,{},0,1\n"
PAIR = "site,species,y1,y2\na,{},1,0\na,{},0,0\n"
BARE = {"detections": "1,0\n0,0\n", "header": False}
PAO = "2 2\n1 0\n0 0\n0\n0\n{}\n"

# The call, words of its message, and what changes in the call. Text with a line break is a file's.
CASES = [
    ({"detections": "plot,y1,y2\na,1,0\n"}, "with site=", {"site": "plot"}),
    ({"detections": ",y1,y2\n1,1,0\n2,0,0\n"}, "pass site='row_name'", {"site": "row_name"}),
    ({"detections": WIDE, "sites": "x\n1\n2\n"}, 'join="row_order"', {"join": "row_order"}),
    ({"detections": "1,0\n0,0\n"}, "pass header=False", {"header": False}),
    (BARE | {"sites": "x\n1\n2\n"}, 'say so with join="row_order"', {"join": "row_order"}),
    (BARE | {"sites": "x\n1\n", "join": "row_order"}, "one row for every site", {"sites": "x\n1\n2\n"}),
    (BARE | {"detections": "1,0\n\n0,0\n"}, "Write NA in its cells", {"detections": "1,0\nNA,NA\n0,0\n"}),
    (
        BARE | {"detections": "11,0\n12,0\n"},
        "Give the table a header",
        {"detections": "site,y1\n11,0\n", "header": True},
    ),
    (BARE | {"site": "plot"}, "leave it out", {"site": None}),
    (
        {"detections": WIDE, "sites": "site,x\nb,1\na,2\n", "join": "row_order"},
        "leave out join=",
        {"join": None},
    ),
    ({"detections": "site,a1,a2,b1,b2\na,1,0,0,0\n"}, "with y=", {"y": "a"}),
    ({"detections": "site,a1,a2,b1,b2\na,1,0,0,0\n"}, "species=[...]", {"species": ["a", "b"]}),
    ({"detections": "site,Day1,Dya2,Day3\na,1,0,0\n"}, "y=[...]", {"y": ["Day1", "Dya2", "Day3"]}),
    ({"detections": "site,y,y1,y2\na,1,0,0\n"}, "y=[...]", {"y": ["y1", "y2"]}),
    ({"detections": "site,y1,y01,y2\na,1,0,0\n"}, "Rename or remove one", {"detections": WIDE}),
    (
        {"detections": "site,visit,a,b\na,1,0,1\n", "y": ["a", "b"]},
        "use species=",
        {"y": None, "species": ["a", "b"]},
    ),
    ({"detections": "site,a,b\na,0,1\n", "y": "a", "species": ["a", "b"]}, "Leave y= out", {"y": None}),
    ({"detections": "site,day,y\na,1,1\na,2,0\n"}, "visit=", {"visit": "day"}),
    ({"detections": "site,year,y1,y2\na,1,1,0\na,2,0,0\n"}, "season=", {"season": "year"}),
    ({"detections": "site,visit,y,effort\na,1,0,high\n"}, "effort=False", {"effort": False}),
    ({"detections": "site,visit,y,trials\na,1,0,some\n"}, "trials=False", {"trials": False}),
    (
        {"detections": "site,y,effort\na,1,0\nb,0,1\n"},
        "write NA for y",
        {"detections": "site,y,effort\na,NA,0\nb,0,1\n"},
    ),
    ({"detections": "site,y,Effort,EFFORT\na,0,1,2\n"}, "Pass effort=", {"effort": "Effort"}),
    ({"detections": "site,y,days\na,0,1\n", "full_effort": 7}, "with effort=", {"effort": "days"}),
    (
        {"detections": WIDE, "effort": "site,May,June\na,1,2\nb,1,2\n"},
        "Number the visits'",
        {"effort": WIDE.replace("0", "7")},
    ),
    (
        {"detections": WIDE, "effort": "site,a1,a2,b1,b2\na,1,2,1,2\nb,1,2,1,2\n"},
        "Name one effort1",
        {"effort": "site,effort1,effort2,b1,b2\na,1,2,1,2\nb,1,2,1,2\n"},
    ),
    (
        {"detections": LONG, "effort": "site,visit,d\na,1,1\na,2,1\nb,1,1\n"},
        "named 'effort'",
        {"effort": "site,visit,effort\na,1,1\na,2,1\nb,1,1\n"},
    ),
    ({"detections": WIDE, "sites": "site,x\na,1\n"}, "Add the row", {"sites": "site,x\na,1\nb,NA\n"}),
    (
        {"detections": YEARS.format(1, 2, 3), "sites": "site,season,x\na,1,1\na,2,2\n"},
        "seasons= table",
        {"sites": None, "seasons": "site,season,x\na,1,1\na,2,2\n"},
    ),
    (
        {"detections": YEARS.format("b", "a", "c"), "seasons": ["a", "b", "c"]},
        "use season_order=",
        {"seasons": None, "season_order": ["a", "b", "c"]},
    ),
    ({"detections": "site,year,y1,y2\na,1,1,0\n", "season_order": [1]}, "with season=", {"season": "year"}),
    (
        {"detections": "site,year,y1,y2\na,1,1,0\n", "seasons": "year,x\n1,2\n"},
        "with season=",
        {"season": "year"},
    ),
    (
        {"detections": "site,sp,y1,y2\na,owl,1,0\n", "traits": "sp,x\nowl,2\n"},
        "with species=",
        {"species": "sp"},
    ),
    (
        {"detections": YEARS.format(201911, 201912, 202001)},
        "season_order=[...]",
        {"season_order": [201911, 201912, 202001]},
    ),
    (
        {"detections": YEARS.format(2019, 2020, "2020b")},
        "pass season_order=",
        {"season_order": [2019, 2020, "2020b"]},
    ),
    (
        {"detections": YEARS.format(*"abc"), "season_order": ["a"]},
        "List every season",
        {"season_order": list("abc")},
    ),
    (
        {"detections": YEARS.format(*"abc") + "b,c,0,0\nb,a,0,0\n", "season_order": "file"},
        "season_order=[...]",
        {"season_order": list("abc")},
    ),
    (
        {"detections": PAIR.format("owl", "Owl")},
        "Spell them alike",
        {"detections": PAIR.format("owl", "tit")},
    ),
    (
        {"detections": PAIR.format("owl", "a:b")},
        "Rename the species",
        {"detections": PAIR.format("owl", "a_b")},
    ),
    ({"detections": "site,y1,y2\nNA,1,0\n"}, "as NA_ for NA", {"detections": "site,y1,y2\nNA_,1,0\n"}),
    ({"detections": "site;y1;y2;x\na;1;0;1,234\n"}, 'decimal=","', {"decimal": ","}),
    ({"detections": "site,visit,y\na,01/02/2024,0\n"}, "dayfirst=True", {"dayfirst": True}),
    ({"detections": "site,01/02/2024,02/02/2024\na,1,0\n"}, "dayfirst=False", {"dayfirst": False}),
    (
        {"detections": "site,visit,y\na,13/02/2024,0\na,02/14/2024,0\n"},
        "as 2024-05-31",
        {"detections": "site,visit,y\na,2024-02-13,0\na,2024-02-14,0\n"},
    ),
    (
        {"detections": "site,y1,y2\na,1\nb,0,0\n"},
        "NA where missing",
        {"detections": "site,y1,y2\na,1,NA\nb,0,0\n"},
    ),
    ({"detections": WIDE + "c,d,0,0\n"}, "quote any cell", {"detections": WIDE + '"c,d",0,0\n'}),
    ({"detections": WIDE + "Total,1,0\n"}, "Remove it", {"detections": WIDE}),
    ({"detections": "site,y1,y2\na,many,0\n"}, "write X", {"detections": "site,y1,y2\na,X,0\n"}),
    (
        {"detections": "site,V1,V2,V3\na,1,0,0\n", "visits_per_season": 2},
        "List the visits",
        {"visits_per_season": [2, 1]},
    ),
    (
        {"detections": "site,year,visit,y\na,1,1,0\n", "visits_per_season": 1},
        "Use season=",
        {"visits_per_season": None, "season": "year"},
    ),
    (
        {"detections": ",,2030,,2031,\nsite,V1,V2,V3,V4,V5\na,1,0,0,0,0\n"},
        "pass visits_per_season=",
        {"visits_per_season": [3, 2]},
    ),
    (
        {"detections": ",2030,,2031,,\nsite,May,June,May,June,x\na,1,0,0,0,9\n"},
        "move the other columns",
        {"detections": ",,2030,,2031,\nsite,x,May,June,May,June\na,9,1,0,0,0\n"},
    ),
    (
        {"detections": "site,ch\na,0110\nb,10\n"},
        "a dot for each missed visit",
        {"detections": "site,ch\na,0110\nb,10..\n"},
    ),
    (
        {"detections": "0110 2 4\n0100 1 3\n", "header": False},
        "'history freq forest'",
        {"detections": "history freq forest\n0110 2 4\n0100 1 3\n", "header": True},
    ),
    (
        {"detections": "site,visit,species,n\na,1,owl,2\na,2,tit,0\n", "zero_fill": True},
        "Pass y='n'",
        {"y": "n"},
    ),
    (
        {"detections": "site,visit,y\na,1,1\n", "zero_fill": True},
        "as checklists=",
        {"checklists": "site,visit\na,1\na,2\n"},
    ),
    (
        {"detections": "site,day,y\na,1,1\n", "checklists": "site,day\na,1\na,2\n"},
        "with visit=",
        {"visit": "day"},
    ),
    ({"detections": WIDE, "zero_fill": True}, "leave both out", {"zero_fill": None}),
    ({"detections": WIDE, "groups": 2}, "Leave it out", {"groups": None}),
    ({"detections": PAO.format(2), "ending": ".pao", "y": "y"}, "leave out y=", {"y": None}),
    ({"detections": PAO.format(2), "ending": ".pao", "header": False}, "Leave out header=", {"header": None}),
    ({"detections": PAO.format(3), "ending": ".pao"}, "Check the counts", {"detections": PAO.format(1)}),
    (
        {"detections": PAO.format("2\ntitle\na\na"), "ending": ".pao"},
        "species=[...]",
        {"species": ["owl", "tit"]},
    ),
]


@pytest.mark.parametrize(("call", "advice", "change"), CASES, ids=[advice for _, advice, _ in CASES])
def test_the_advice_works(write, call, advice, change):
    def read(ending=".csv", **keywords):
        files = {key: write(text, key + ending) for key, text in keywords.items() if "\n" in str(text)}
        return oz.read_survey(**keywords | files)

    with pytest.raises(oz.InputError) as refusal:
        read(**call)
    assert advice in str(refusal.value)
    assert read(**call | change).y.size
