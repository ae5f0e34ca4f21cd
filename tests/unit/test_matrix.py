import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfwheel import resources
from tfwheel.errors import UsageError
from tfwheel.matrix import Target, load_matrix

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
