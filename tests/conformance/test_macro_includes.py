"""An #include that names its file through macros finds it on the client."""

import pytest

pytestmark = pytest.mark.sanitize

KERNEL = "\nkernel void k(global int *a) { a[0] = VALUE; }\n"
QUOTE = "#define TEXT(x) #x\n#define QUOTE(x) TEXT(x)\n"
CHOICE = """#ifdef SECOND
#define NAME "{0}/two.h"
#else
#define NAME "{0}/one.h"
#endif
#include NAME"""


@pytest.fixture
def build(daemon, tmp_path):
    (tmp_path / "inc").mkdir()
    (tmp_path / "inc/one.h").write_text("#define VALUE 1\n")
    (tmp_path / "inc/two.h").write_text("#define VALUE 2\n")
    (tmp_path / "inc/names.h").write_text("#define NEXT \\\n <two.h> // a comment\n")

    def run(head, *options, expect=0):
        (tmp_path / "k.cl").write_text(head + KERNEL)
        words = ["run", "k.cl", "k", "a=zeros:1", "--out", "a", *options]
        return daemon.client().clserve(*words, cwd=tmp_path, expect=expect)

    return run


@pytest.mark.parametrize(
    ("head", "options", "value"),
    [
        (QUOTE + "#include QUOTE(ROOT/one.h)", ["-D", "ROOT={}/inc"], 1),
        (QUOTE + "#define JOIN(a, b) a ## b\n#include QUOTE(inc/JOIN(t, wo).h)", [], 2),
        ('#include "inc/names.h"\n#include NEXT /* two */', ["-I", "inc"], 2),
        (CHOICE.format("inc"), [], 1),
        (CHOICE.format("inc"), ["-D", "SECOND"], 2),
        ("#if 0\n#include UNKNOWN\n#endif\n#define VALUE 3", [], 3),
    ],
)
def test_the_right_file_is_included(build, tmp_path, head, options, value):
    done = build(head, *[word.format(tmp_path) for word in options])
    assert done.stdout.strip(" []\n") == str(value)


@pytest.mark.parametrize(
    ("head", "complaint"),
    [
        ("#define A B\n#define B A\n#include A", "A does not expand to a file's name"),
        ("#define F(x) x(x)\n#include F(F) F(", "does not expand to a file's name"),
        ('#define NAME "absent.h"\n#include NAME', "absent.h is not beside this file"),
        (CHOICE.format("../inc"), "NAME can name several files"),
    ],
)
def test_what_cannot_be_followed_is_explained(build, head, complaint):
    assert complaint in build(head, expect=1).stderr
