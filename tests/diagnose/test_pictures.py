"""PNG files in and out, as arrays and as images, and samplers on the command line."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image
from security.tools import needs_checker

pytestmark = pytest.mark.sanitize

RGBA = np.random.default_rng(2).integers(0, 256, (5, 7, 4), dtype="u1")


def png(width, height, depth, colour, rows, interlace=0):
    """A file made by hand, for the forms that Pillow does not write."""

    def chunk(kind, body):
        return struct.pack(f">I4s{len(body)}sI", len(body), kind, body, zlib.crc32(kind + body))

    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlace)
    data = zlib.compress(b"".join(b"\0" + row for row in rows))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", data) + chunk(b"IEND", b"")
    )


@pytest.fixture
def through(run_kernel, tmp_path):
    """Reads in.PNG, and returns the array, after checking that it survives being saved as PNG."""

    def run(kernel):
        run_kernel("plain.cl", kernel, "a=in.PNG", "--out=a=first.npy", "--out=a=out.png")
        run_kernel("plain.cl", kernel, "a=out.png", "--out=a=second.npy")
        first = np.load(tmp_path / "first.npy")
        np.testing.assert_array_equal(np.load(tmp_path / "second.npy"), first)
        return first

    return run


@pytest.mark.parametrize(
    ("mode", "stored"),
    [("L", "L"), ("LA", "LA"), ("RGB", "RGB"), ("RGBA", "RGBA"), ("P", "RGB"), ("1", "L")],
)
def test_each_colour_type(through, tmp_path, mode, stored):
    picture = Image.fromarray(RGBA)
    picture = (picture.convert("RGB") if mode == "P" else picture).convert(mode)
    picture.save(tmp_path / "in.PNG")
    np.testing.assert_array_equal(through("bytes"), picture.convert(stored))
    np.testing.assert_array_equal(Image.open(tmp_path / "out.png"), picture.convert(stored))
    np.testing.assert_array_equal(through("pixels"), picture.convert("RGBA"))


def test_palette_with_transparency(through, tmp_path):
    picture = Image.fromarray(RGBA).quantize(8)
    picture.save(tmp_path / "in.PNG")
    np.testing.assert_array_equal(through("bytes"), picture.convert("RGBA"))


def test_sixteen_bits(through, tmp_path):
    values = np.arange(18, dtype="u2").reshape(2, 3, 3) * 3001
    (tmp_path / "in.PNG").write_bytes(png(3, 2, 16, 2, [r.astype(">u2").tobytes() for r in values]))
    np.testing.assert_array_equal(through("shorts"), values)


def test_interlaced(through, tmp_path):
    (tmp_path / "in.PNG").write_bytes(png(2, 2, 8, 0, [b"\1", b"\2", b"\3\4"], interlace=1))
    assert through("bytes").tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\xff\xd8\xff\xe0 a JPEG", "not a PNG file"),
        (png(2, 1, 8, 0, [b"ab"])[:-20], "it is truncated"),
        (png(2, 1, 8, 0, [b"ab"]).replace(b"IDATx", b"IDATy"), "it is damaged"),
        (png(2, 2, 8, 0, [b"ab"]), "it is damaged"),
        (png(1000001, 1, 8, 0, []), "at most 1000000 pixels a side"),
        (png(1000000, 1000000, 8, 0, []), "at most 16 GiB"),
    ],
    ids=range(6),
)
def test_bad_file_is_named(run_kernel, tmp_path, content, cause):
    (tmp_path / "in.png").write_bytes(content)
    assert cause in run_kernel("plain.cl", "bytes", "a=in.png", expect=1).stderr


@pytest.mark.parametrize(
    ("values", "white", "samples"),
    [
        ("[[0,0.2,1]]", 1, [0, 51, 255]),
        ("[[0,2,200]]", 255, [0, 2, 200]),
        ("[[-1,0,4]]", 4, [0, 51, 255]),
    ],
)
def test_floats_are_scaled_aloud(run_kernel, tmp_path, values, white, samples):
    done = run_kernel("plain.cl", "doubles", f"a={values}", "--out=a=out.png")
    assert f"and {white} is white" in done.stderr
    assert np.array(Image.open(tmp_path / "out.png")).tolist() == [samples]


@pytest.mark.parametrize(("values", "cause"), [("[1,2]", "HEIGHTxWIDTH"), ("[[1,nan]]", "[0, 1]")])
def test_what_is_no_picture_leaves_no_file(run_kernel, tmp_path, values, cause):
    done = run_kernel("plain.cl", "doubles", f"a={values}", "--out=a=out.png", expect=1)
    assert cause in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("where", [[], pytest.param(["--check"], marks=needs_checker)])
def test_picture_as_image(run_kernel, tmp_path, where):
    picture = Image.fromarray(RGBA[..., :3])
    picture.save(tmp_path / "in.png")
    words = ("copy_image", "from=in.png", "to=zeros:5x7x4", "--out=to=out.png", *where)
    assert "--global 7,5" in run_kernel("plain.cl", *words, expect=2).stderr
    run_kernel("plain.cl", *words, "--global=7,5")
    np.testing.assert_array_equal(Image.open(tmp_path / "out.png"), picture.convert("RGBA"))
    done = run_kernel("plain.cl", "red_of", "picture=in.png", "out=zeros:7", "--out=out", *where)
    assert done.stdout == f"{RGBA[0, :, 0].tolist()}\n"


@pytest.mark.parametrize("where", [[], pytest.param(["--check"], marks=needs_checker)])
@pytest.mark.parametrize("dims", [1, 2, 3])
def test_k11_table_through_a_texture(run_kernel, tmp_path, dims, where):
    table = np.arange(4**dims, dtype="f4").reshape((4,) * dims) * 2
    row = table[(1,) * (dims - 1)]
    np.save(tmp_path / "table.npy", table)
    words = (f"look_up_{dims}d", "at=[0.5,2,9]", "table=table.npy", "--out=at=at.npy", *where)
    run_kernel("plain.cl", *words, "how=linear")
    assert np.load(tmp_path / "at.npy").tolist() == [row[0], row[1] + 1, row[3]]
    run_kernel("plain.cl", *words, "how=nearest,clamp")
    assert np.load(tmp_path / "at.npy").tolist() == [row[0], row[2], 0]


def test_wrong_kind_of_pixel_or_sampler_is_refused(run_kernel, tmp_path):
    np.save(tmp_path / "floats.npy", np.ones((2, 2), "f4"))
    words = ("red_of", "picture=floats.npy", "out=zeros:2", "--out=out")
    assert "an image of uint32" in run_kernel("plain.cl", *words, expect=1).stderr
    assert run_kernel("plain.cl", *words, "--cast").stdout == "[1, 1]\n"
    done = run_kernel("plain.cl", "look_up_1d", "at=[1]", "table=[1]", "how=smooth", expect=1)
    assert "nearest or linear" in done.stderr
