import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfwheel import resources
from tfwheel.errors import UsageError
from tfwheel.matrix import Target, load_matrix

MATRIX = load_matrix(resources.MATRIX)
TEXT = resources.MATRIX.read_text()


@pytest.mark.parametrize("cuda", [None, "11.8", "11", "11.x", "11.8.0", "cu118", " CU118 ", "11.X"])
def test_spellings_of_the_default_row(cuda):
    row = MATRIX.select(cuda)
    assert (row.stack, row.version) == ("cu118-cudnn89", "2.14.1+cu118.cudnn89.1")


@pytest.mark.parametrize("cudnn", ["8", "8.9", "8.9.6", "cudnn89"])
def test_spellings_of_its_cudnn(cudnn):
    assert MATRIX.select("11.8", cudnn).stack == "cu118-cudnn89"


@pytest.mark.parametrize("cuda", ["9.2", "1", "118", "11.80", "11.", "x", "11,8", "[b]"])
def test_an_unknown_cuda_lists_the_rows(cuda):
    with pytest.raises(UsageError, match=r"CUDA 11\.8, cuDNN 8\.9, TensorFlow 2\.14\.1"):
        MATRIX.select(cuda)


@given(st.text(), st.text())
def test_any_text_selects_a_row_or_is_refused(cuda, cudnn):
    try:
        assert MATRIX.select(cuda, cudnn) in MATRIX.rows
    except UsageError as error:
        assert "The rows are" in str(error)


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
        ("format = 1", "format = 2", "format"),
        ("format = 1", "format = ", "line 2"),
        ("revision = 1", "revison = 1", "revison"),
        ('default = "11.8"', 'default = "9.9"', "no row has the default"),
        ('sha256 = "9dff', 'sha256 = "9df', "source.debian.sha256"),
        ('file = "linux-64/', 'file = "../', "relative path"),
        ('cuda = "11.8"', "cuda = 11.8", "row.0.cuda"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    path = tmp_path / "matrix.toml"
    path.write_text(TEXT.replace(old, new, 1))
    with pytest.raises(UsageError, match=message):
        load_matrix(path)
