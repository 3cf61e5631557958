"""Tables as people save them give the same array as a clean one, or the line and the cause."""

import numpy as np
import pytest

pytestmark = pytest.mark.sanitize

VALUES = "[[1.5, -2, 1234.25],\n [4, 0.5, 6]]\n"
CLEAN = "1.5,-2,1234.25\n4,0.5,6\n"


@pytest.fixture
def read(run_kernel, tmp_path):
    def run(text, *words, name="t.csv", kernel="doubles", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return run_kernel(
            "plain.cl", kernel, f"a={name}", "--global=1", "--out=a", *words, **options
        )

    return run


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", CLEAN),
        ("T.CSV", CLEAN.rstrip()),
        ("t.csv", "\ufeff" + CLEAN.replace("\n", "\r\n") + "\r\n\r\n"),
        ("t.csv", CLEAN.replace("\n", "\r")),
        ("t.csv", "1,5;-2;1234,25\n4;0,5;6\n"),
        ("t.csv", "1,5;\u22122;1.234,25\n4;,5;6\n"),
        ("t.csv", "1,5; -2; 1\u00a0234,25\n4; 0,5; 6\n"),
        ("t.csv", '"1.5","-2","1,234.25"\n"4","0.5","6"\n'),
        ("t.csv", '"1,5",-2,"1234,25"\n4,"0,5",6\n'),
        ("t.csv", "1.5 , -2 , 1.23425e3\n+4, .5, 6.\n"),
        ("t.csv", "1.5|-2|1234.25\n4|0.5|6\n"),
        ("t.tsv", CLEAN.replace(",", "\t")),
        ("t.txt", "  1.5    -2  1234.25 \n  4     0.5     6\n"),
        ("t.txt", "1,5 -2 1234,25\n4 0,5 6\n"),
    ],
)
def test_spelling_makes_no_difference(read, name, text):
    done = read(text, name=name)
    assert (done.stdout, done.stderr) == (VALUES, "")


@pytest.mark.parametrize(
    ("text", "report"),
    [
        ("x,y,z\n" + CLEAN, "skipped line 1, a title or header: x y z"),
        ('"x; in\nmetres",y,z\n' + CLEAN + "# end\n", "skipped line 5, a comment: # end"),
        ("Results for May, 2024\n\nx,y,z\n" + CLEAN, "skipped line 1, a title or header: Results"),
        ('# a 5" disk\n' + CLEAN, "skipped line 1, a comment"),
        (CLEAN.replace("\n", "\n\n", 1), "skipped line 2, which is empty"),
        ("Report,,\n,,\n" + CLEAN, "skipped line 1, a title or header: Report"),
        ("x,y,z,\n" + CLEAN.replace("\n", ",\n"), "skipped the empty columns"),
        ("2theta,Na,K\n" + CLEAN.replace("\n", " # a remark\n"), "skipped line 1"),
        (",0,1,2\n0,1.5,-2,1234.25\n1,4,0.5,6\n", "skipped column 1, which labels the rows"),
        ('"a" "b" "c"\n"1" 1.5 -2 1234.25\n"2" 4 0.5 6\n', "skipped column 1"),
        ("|x|y|z|\n|---|---|---|\n|1.5|-2|1234.25|\n|4|0.5|6|\n", "skipped line 2"),
        (b"L\xe4nge,y,z\x1b[2J\n" + CLEAN.encode(), "L?nge y z?[2J"),
        (f"```csv\n{CLEAN}```\n", "skipped line 4, a comment"),
        ("#\n" * 9 + CLEAN, "skipped 4 more such lines"),
    ],
)
def test_what_is_skipped_is_reported(read, text, report):
    done = read(text)
    assert done.stdout == VALUES
    assert report in done.stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2,3\n4,5\n", "line 2 has 2 cells, but line 1 has 3"),
        ("1,2,3\n4,5,6,7\n", "line 2 has 4 cells, but line 1 has 3"),
        ("1,2,3\n\n4,,6\n", "line 3, column 2 is empty"),
        ("1\t\t3\n4\t5\t6\n", "line 1, column 2 is empty"),
        ("x,y,z\n1,2,\n4,5,\n", "line 2, column 3 is empty"),
        ("1,2,x3\n4,5,6\n", 'line 1, column 3: "x3" is not a number'),
        ('1\n2\n""\n', "line 3, column 1 is empty"),
        ("NA\n4\n", 'line 1, column 1: "NA" is not a number'),
        ("1,2,3\n#N/A,5,6\n", 'line 2, column 1: "#N/A" is not a number'),
        ("1,2,3\nTotal,5,6\n", 'line 2, column 1: "Total" is not a number; remove it'),
        ("name,x,y\nann,1,2\nbob,3,4\n", 'line 2, column 1: "ann" is not a number'),
        (",x,y\n0.5,1.5,2\n1,3,4\n", "line 1: column 1 has no name"),
        ("0,1.5,2\n1,3,4\n", "column 1 counts the rows, so it may be row labels; pass --columns"),
        ("0,1,2\n1.5,3,4\n", "line 1 may hold data or the names of the columns; pass --header"),
        ("a,b\n1,1.5,2\n2,3,4\n", "line 1: column 1 may have no name"),
        ("#,x\n1,5.5\n2,6.5\n", "line 1: column 1 has the name of an index"),
        ("ND\n1\n2\n", 'line 1, column 1: "ND" is not a number'),
        ("1,2,\n3,4,\n", "line 1 and all others end in an empty cell; pass --columns 1-2"),
        ("\uff15\n1\n", "line 1, column 1"),
        ("2020,2021\n5,3\n", "line 1 may hold data or the names"),
        ("400,450\n1.5,4.0\n2.5,5.0\n", "line 1 may hold data or the names"),
        ("10,5,1\n1.5,nan,2.5\n0.5,1e-3,5.0\n", "line 1 may hold data or the names"),
        ("1 234\n2 050\n", "line 2: its blanks may part thousands or columns"),
        ("1 234,5\n-12 345,5\n", "line 1: its blanks may part thousands or columns"),
        ("1.5\n2.5x\n", 'line 2, column 1: "2.5x" is not a number; remove it'),
        ("level\n<0.5\n1\n", 'line 2, column 1: "<0.5" is not a number'),
        ("level\nlow\n1\n", "--skip 2"),
        ("1\n#SPILL!\n2\n", "--missing nan"),
        ("1\n\n2\n", "line 2, column 1 is empty"),
        ("1,2\n,\n3,4\n", "line 2, column 1 is empty"),
        ("1.234;2\n3;4\n", 'line 1: the mark in "1.234" may part thousands'),
        ("1\t2\n3\t4,567\n", 'line 2: the mark in "4,567" may part thousands'),
        ("1,5;2\n3.5;4\n", "line 2, column 1: \"3.5\" is not a number where ',' is the decimal"),
        ("height\n1,5\n2,25\n", '"1,5" may be one number or two; pass --decimal comma'),
        ("1,5\n2\n", "if the commas are decimal marks, pass --decimal comma"),
        ('1,2\n"3,4\n5,6\n', "line 2 opens a quote that never closes"),
        ("", "no row of numbers"),
        (CLEAN.encode("utf-16"), "save it as CSV in UTF-8"),
    ],
)
def test_doubt_names_line_and_cause(read, text, cause):
    done = read(text, expect=1)
    assert cause in done.stderr
    assert 'argument 1 "a": t.csv' in done.stderr
    assert not done.stdout


def test_decimal_option_settles_doubt(read):
    assert read("1.234;2\n", "--decimal", "point").stdout == "[1.234, 2]\n"
    assert read("1.234;2\n", "--decimal", "comma").stdout == "[1234, 2]\n"
    assert read("height\n1,5\n2\n", "--decimal", "comma").stdout == "[1.5, 2]\n"
    assert "read as two columns" in read("1,5\n2,25\n").stderr


@pytest.mark.parametrize(
    ("text", "options", "values"),
    [
        ("0,1\n2,3\n", "--header yes", "[2, 3]"),
        ("0\n2\n", "--header no", "[0, 2]"),
        ("5 samples\nx\n2\n3\n", "--skip 1", "[2, 3]"),
        ("name,x,y\na,1,2\nb,3,4\n", "--columns y", "[2, 4]"),
        ("a,1,2\nb,3,4\n", "--columns 2-", "[[1, 2],\n [3, 4]]"),
        ("1\nNA\n\n2\n", "--missing nan", "[1, nan, nan, 2]"),
        ("1 234\n2 050\n", "--columns 1-", "[[1, 234],\n [2, 50]]"),
        ("1;2\n3;\n", "--missing skip", "[1, 2]"),
    ],
)
def test_an_option_settles_doubt(read, text, options, values):
    assert read(text, *options.split()).stdout == values + "\n"


def test_whole_numbers_stay_exact(daemon):
    big = "1700000000000000003\n"
    assert daemon.client().clserve("op", "max", "-", input="1\n" + big).stdout == big
    assert "--as" in daemon.client().clserve("op", "max", "-", input="0.5\n" + big, expect=1).stderr


def test_a8_text_is_never_wrapped_or_cut(read):
    assert "line 2, column 1: 300" in read("1\n300\n", kernel="bytes", expect=1).stderr
    assert "line 1, column 2: 1.5" in read("1,1.5\n", kernel="ints", expect=1).stderr


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.txt"])
def test_round_trip_is_exact(run_kernel, tmp_path, name):
    values = np.random.default_rng(1).standard_normal((50, 4)) * 10.0 ** np.arange(-150, 250, 100)
    values[0] = [np.nan, -np.inf, -0.0, 1.234]
    np.save(tmp_path / "in.npy", values)
    run_kernel("plain.cl", "doubles", "a=in.npy", f"--out=a={name}")
    np.testing.assert_array_equal(
        np.loadtxt(tmp_path / name, delimiter="," if name == "t.csv" else None), values
    )
    run_kernel("plain.cl", "doubles", f"a={name}", "--out=a=back.npy")
    assert np.load(tmp_path / "back.npy").tobytes() == values.tobytes()


def test_failed_write_keeps_the_old_file(run_kernel, tmp_path):
    (tmp_path / "t.csv").write_text("old")
    done = run_kernel("plain.cl", "doubles", "a=zeros:2x2x2", "--out=a=t.csv", expect=1)
    assert "up to 2 dimensions" in done.stderr
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("t.csv", "old")]
