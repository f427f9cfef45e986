import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shrug_cube import InputError
from shrug_cube.sources.dates import parse_date, parse_range


@pytest.mark.parametrize(
    "text",
    [
        *["2021-09-14", "2021-9-14", "2021/09/14", "2021.09.14", "20210914", " 2021-09-14 ", "14/09/2021"],
        *["9/14/2021", "14.9.2021", "14 Sep 2021", "14-SEP-2021", "Sept. 14, 2021", "14th of September 2021"],
        dt.date(2021, 9, 14),
    ],
)
def test_a_day_in_any_spelling(text):
    assert parse_date(text) == pd.Timestamp("2021-09-14")
    assert parse_range(text) == (pd.Timestamp("2021-09-14"), pd.Timestamp("2021-09-14 23:59:59.999999"))


@pytest.mark.parametrize(
    "text",
    [
        *["2021-09-14T10:30:00Z", "2021-09-14 10:30", "2021-09-14T12:30+02:00", "20210914T103000"],
        *[dt.datetime(2021, 9, 14, 10, 30, tzinfo=dt.UTC), np.datetime64("2021-09-14T10:30")],
    ],
)
def test_an_instant_is_utc(text):
    assert parse_date(text) == pd.Timestamp("2021-09-14 10:30")


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("2021", "2021-01-01", "2021-12-31"),
        (2021, "2021-01-01", "2021-12-31"),
        ("2020-2021", "2020-01-01", "2021-12-31"),
        ("2020/2021", "2020-01-01", "2021-12-31"),
        ("2021/09", "2021-09-01", "2021-09-30"),
        ("February 2024", "2024-02-01", "2024-02-29"),
        ("2021-09/2021-10", "2021-09-01", "2021-10-31"),
        ("2021-09-01/2021-09-20", "2021-09-01", "2021-09-20"),
        ("2021/09/01/2021/09/20", "2021-09-01", "2021-09-20"),
        ("2021/09/01-2021/09/20", "2021-09-01", "2021-09-20"),
        ("2021-09-01 2021-09-20", "2021-09-01", "2021-09-20"),
        ("2021-09-01..2021-09-20", "2021-09-01", "2021-09-20"),
        ("2021-09-01, 2021-09-20", "2021-09-01", "2021-09-20"),
        ("from Sep 1, 2021 to Sep 20, 2021", "2021-09-01", "2021-09-20"),
        ("1 Sep 2021 \u2013 20 Sep 2021", "2021-09-01", "2021-09-20"),
        ("2021-09-01T00:00:00Z/2021-09-20T23:59:59Z", "2021-09-01", "2021-09-20"),
        (("2021-09", dt.date(2021, 9, 20)), "2021-09-01", "2021-09-20"),
        ("2021-09-01/..", "2021-09-01", None),
        ("2021-09-01/", "2021-09-01", None),
        ("2021-09-01 to now", "2021-09-01", None),
        ("../2021-09", None, "2021-09-30"),
    ],
)
def test_ranges(text, first, last):
    assert [end and f"{end:%Y-%m-%d}" for end in parse_range(text)] == [first, last]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("03/04/2021", r"ambiguous.*2021-03-04 \(4 March\) or 2021-04-03 \(3 April\)"),
        ("03/04/2021 to 20/04/2021", "ambiguous"),
        ("2021-10/2021-09", "ends before it starts"),
        *[
            (text, "Cannot read")
            for text in ("14/09/21", "2021-02-30", "2021-09-01/15", "last week", "202111")
        ],
        ("", "holds no date"),
        (["2021"], "two ends"),
    ],
)
def test_what_could_be_misread_is_refused(text, words):
    with pytest.raises(InputError, match=words):
        parse_range(text)


def test_a_month_is_not_a_date():
    with pytest.raises(InputError, match="no single day"):
        parse_date("2021-09")


@given(
    st.lists(st.dates(dt.date(1972, 1, 1), dt.date(2099, 1, 1)), min_size=2, max_size=2).map(sorted),
    st.sampled_from(["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d %B %Y", "%b %d, %Y", "%d/%m/%Y", "%m/%d/%Y"]),
    st.sampled_from(["/", " to ", " - ", "-", "..", ",", " "]),
)
def test_a_range_is_read_rightly_or_called_ambiguous(days, pattern, separator):
    text = separator.join(day.strftime(pattern) for day in days)
    if pattern.endswith("/%Y") and any(day.month != day.day <= 12 for day in days):
        with pytest.raises(InputError, match="ambiguous"):
            parse_range(text)
    else:
        assert [end.date() for end in parse_range(text)] == days
