from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from tfwheel import resources
from tfwheel.errors import UsageError
from tfwheel.matrix import Target, load_matrix
from tfwheel.matrix.builds import builds_named

MATRIX = load_matrix(resources.MATRIX)
TEXT = resources.MATRIX.read_text()


def select(*versions):
    return Target.select(MATRIX, *versions).row


@pytest.mark.parametrize("cuda", [None, "11.8", "11", "11.x", "11.8.0", "cu118", " CU118 ", "11.X"])
def test_spellings_of_the_default_row(cuda):
    row = select(cuda)
    assert (row.stack, row.version) == ("cu118-cudnn89", "2.14.1+cu118.cudnn89.2")


@pytest.mark.parametrize("cudnn", ["8", "8.9", "8.9.6", "cudnn89"])
def test_spellings_of_its_cudnn(cudnn):
    assert select("11.8", cudnn).stack == "cu118-cudnn89"


@pytest.mark.parametrize("cuda", ["9.2", "1", "118", "11.80", "11.", "x", "11,8", "[b]"])
def test_an_unknown_cuda_lists_the_rows(cuda):
    with pytest.raises(UsageError, match=r"CUDA 11\.8, cuDNN 8\.9, TensorFlow 2\.14\.1"):
        select(cuda)


@pytest.mark.parametrize(
    ("versions", "stack", "why"),
    [
        *(((f"11.{minor}",), "cu112-cudnn81", "uses the 11.2 stack") for minor in range(3, 8)),
        (("11.2", "8.9"), "cu112-cudnn81", "accepts a later cuDNN"),
        (("11", "8.0"), "cu110-cudnn80", ""),
        (("10",), "cu101-cudnn76", ""),
        (("12",), "cu125-cudnn9", ""),
        (("12.x", "9.10"), "cu125-cudnn9", ""),
        (("cu112-windows",), "cu112-windows", ""),
    ],
)
def test_other_rows(versions, stack, why):
    target = Target.select(MATRIX, *versions)
    assert (target.row.stack, bool(target.notes)) == (stack, bool(why))
    assert why in " ".join(target.notes)


@pytest.mark.parametrize(
    ("versions", "message"),
    [
        (("11.1",), r"(?s)libcusolver\.so\.11.*Nearest: CUDA=11\.0 and 11\.2\."),
        (("9.2",), r"Nearest: CUDA=10\.1\."),
        (("10.1", "8"), r"needs cuDNN 7\.6"),
        (("11.8", "8.7"), r"needs cuDNN 8\.9"),
    ],
)
def test_what_no_row_serves_gets_a_reason(versions, message):
    with pytest.raises(UsageError, match=message):
        select(*versions)


@given(st.text(), st.text())
def test_any_text_selects_a_row_or_is_refused(cuda, cudnn):
    try:
        assert select(cuda, cudnn) in MATRIX.rows
    except UsageError as error:
        assert "The stacks are" in str(error)


def test_an_unknown_python_lists_the_choices():
    with pytest.raises(UsageError, match=r"3\.11"):
        Target.select(MATRIX, python="2.7")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_matrix_saved_on_windows(tmp_path, encoding):
    path = tmp_path / "matrix.toml"
    path.write_bytes(TEXT.replace("\n", "\r\n").encode(encoding))
    assert load_matrix(path) == MATRIX


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 2", "format = 3", "format"),
        ("format = 2", "format = ", "line 2"),
        ("revision = ", "revison = ", "revison"),
        ('default = "11.8"', 'default = "9.9"', "no stack has the default"),
        ('sha256 = "9dff', 'sha256 = "9df', "source.debian.sha256"),
        ('file = "linux-64/', 'file = "../', "relative path"),
        ('compile = "2.14"', 'compile = "1.15"', r'no \[compile."1.15"\]'),
        ('cuda = "11.8"', "cuda = 11.8", "stack.0.cuda"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    path = tmp_path / "matrix.toml"
    path.write_text(TEXT.replace(old, new, 1))
    with pytest.raises(UsageError, match=message):
        load_matrix(path)


def versions_of(**given):
    target = Target.select(MATRIX, **given)
    return [f"{package.project}=={target.version_of(package)}" for package in target.packages]


@pytest.mark.parametrize("tf", ["2.19", "2.19.1", "2.19.x", " v2.19 "])
def test_a_release_comes_with_its_own_stack_and_keras(tf):
    assert versions_of(tf=tf) == [
        "tensorflow==2.19.1+cu125.cudnn9.1",
        "keras==3.16.0+cu125.cudnn9.2",
        "tf_keras==2.19.0+cu125.cudnn9.1",
    ]


def test_every_minor_is_there():
    for minor in range(3, 23):
        assert Target.select(MATRIX, tf=f"2.{minor}").tensorflow.version.startswith(f"2.{minor}.")
    assert Target.select(MATRIX, tf="2.19.0").tensorflow.version == "2.19.0"
    for minor in range(3, 17):
        assert Target.select(MATRIX, keras=f"3.{minor}").keras_alone


@pytest.mark.parametrize(
    ("cuda", "tf"), [("12.2", "2.15.1"), ("12.3", "2.17.1"), ("12.4", "2.17.1")]
)
def test_the_earlier_cuda_12(cuda, tf):
    assert Target.select(MATRIX, cuda).tensorflow.version == tf


def test_keras_alone_is_the_wheel_that_tensorflow_pins():
    (alone,) = versions_of(keras="3.10")
    tensorflow, pinned, _ = versions_of(tf="2.19", keras="3.10")
    assert alone == pinned == "keras==3.10.0+cu125.cudnn9.1"
    assert tensorflow == "tensorflow==2.19.1+cu125.cudnn9.keras310.1"
    # pip must prefer the release's own Keras to one that somebody else asked for.
    assert Version("2.19.1+cu125.cudnn9.keras310.9") < Version("2.19.1+cu125.cudnn9.1")
    assert versions_of(tf="2.19", keras="3.16") == versions_of(tf="2.19")


@pytest.mark.parametrize(
    ("tf", "python", "keras"), [("2.22", "3.10", "3.12"), ("2.17", "3.9", "3.10")]
)
def test_an_older_python_gets_a_keras_that_supports_it(tf, python, keras):
    target = Target.select(MATRIX, python=python, tf=tf)
    assert target.keras.version.startswith(f"{keras}.")
    assert f".keras{keras.replace('.', '')}." in target.version_of(target.tensorflow)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"tf": "2.19", "cuda": "11.8"}, r"(?s)for CUDA 12\.5, 12\.6.*TF=2\.12, 2\.13, 2\.14"),
        ({"tf": "2.19", "cudnn": "8.9"}, "needs cuDNN 9"),
        ({"tf": "2.17.0"}, r"TF=2\.17\.1, or pin it: `tfwheel matrix --add 2\.17\.0`"),
        ({"tf": "2.23"}, r"TF may be 2\.3, .* 2\.22\."),
        ({"tf": "2.22", "keras": "3.10"}, r"KERAS may be 3\.12, "),
        ({"tf": "2.19", "keras": "3.13", "python": "3.10"}, r"(?s)on Python 3\.10.* 3\.12\.$"),
        ({"tf": "2.14", "keras": "3.10"}, r"KERAS may be 2\.14\."),
        ({"tf": "2.4", "keras": "3.10"}, "bundles its Keras"),
        ({"keras": "2.14"}, r"TF=2\.14"),
        ({"keras": "3.2"}, r"It has .*3\.3\.3"),
    ],
)
def test_what_does_not_fit_says_what_does(given, message):
    with pytest.raises(UsageError, match=message):
        Target.select(MATRIX, **given)


VERSIONS = st.none() | st.text(max_size=4) | st.from_regex(r"[23]\.\d\d?(\.\d)?", fullmatch=True)


@given(VERSIONS, VERSIONS, st.sampled_from([None, "11", "12", "12.4", "11.2-windows"]), VERSIONS)
def test_any_versions_select_a_build_that_fits_or_are_refused(tf, keras, cuda, python):
    with suppress(UsageError):
        target = Target.select(MATRIX, cuda, None, python, tf=tf, keras=keras)
        assert all(package.runs_on(target.python) for package in target.keras_packages)


def test_each_build_has_its_own_id_and_is_selected_by_its_variables():
    builds = builds_named(MATRIX, "all 2.19+keras3.10 tf2.14")
    assert len({build.id for build in builds}) == len(builds) > 70
    for build in builds:
        given = {k.lower(): v for k, v in (word.split("=") for word in build.variables.split())}
        assert Target.select(MATRIX, python=given.pop("py", None), **given) == build
        assert all(package.runs_on(build.python) for package in build.keras_packages)


@pytest.mark.parametrize("names", ["", "keras", "2.19keras3.10", "2.1", "all, x"])
def test_a_list_of_releases_with_a_mistake(names):
    with pytest.raises(UsageError):
        builds_named(MATRIX, names)
