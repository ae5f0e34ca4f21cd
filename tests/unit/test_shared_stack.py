"""An index in which several releases share a stack, and a Keras."""

import shutil

import pytest

from support.index import Page, offered
from support.releases import MATRIX, make_release, make_report
from tfwheel.errors import PublishError
from tfwheel.files import sha256_of
from tfwheel.matrix import Target
from tfwheel.pack import Wheel
from tfwheel.publish.check import check_index
from tfwheel.publish.folder import Folder
from tfwheel.publish.gate import Channel, admit
from tfwheel.publish.promote import promote
from tfwheel.publish.static import add_release, yank
from tfwheel.report import write_report

STACK, STAGING = "cu125-cudnn9", Channel.STAGING
KERAS = "keras-3.16.0+cu125.cudnn9.2-py3-none-any.whl"


@pytest.fixture
def release_of(tmp_path_factory):
    def make(options=None, **versions):
        target, folder = Target.select(MATRIX, **versions), tmp_path_factory.mktemp("release")
        return admit(make_release(folder, target=target, device="gpu", **options or {}), STAGING)

    return make


@pytest.fixture
def index(root, release_of):
    for versions in [{"tf": "2.19"}, {"tf": "2.20"}, {"tf": "2.19", "keras": "3.10"}]:
        assert add_release(Folder(root), STAGING, release_of(**versions))
    assert add_release(Folder(root), STAGING, release_of(keras="3.10"))
    return Folder(root)


def yanked(root, project):
    return {
        name for name, link in offered(root, project, stack=STACK).items() if "data-yanked" in link
    }


def test_each_wheel_is_offered_once(index, root, cache):
    counts = [len(offered(root, name, stack=STACK)) for name in ("tensorflow", "keras", "tf-keras")]
    assert counts == [3, 2, 2]
    assert check_index(index, cache, repair=False) == []


def test_the_page_leads_from_a_persons_versions_to_their_command(index, root):
    page, html = Page(root / "index.html"), (root / "index.html").read_text()
    commands = {}
    for line in html.split("<tr><td>")[1:]:
        tensorflow, keras, *_, link = line.partition("</tr>")[0].split("<td>")
        section = html.partition(f'id="{link.split("#")[1].partition(chr(34))[0]}"')[2]
        commands[tensorflow, keras] = section.partition("</pre>")[0].split('"')[-2]
    assert commands == {
        ("2.20.0", "3.16.0"): "tensorflow==2.20.0+cu125.cudnn9.1",
        ("2.19.1", "3.16.0"): "tensorflow==2.19.1+cu125.cudnn9.1",
        ("2.19.1", "3.10.0"): "tensorflow==2.19.1+cu125.cudnn9.keras310.1",
        ("Your own", "3.10.0"): "keras==3.10.0+cu125.cudnn9.1",
    }
    assert 'add "tf_keras==2.20.1+cu125.cudnn9.1"' in page.text


def test_a_yank_spares_a_keras_that_another_release_needs(index, root, cache):
    yank(index, STAGING, "2.19.1+cu125.cudnn9.1", "broken")
    assert [len(yanked(root, name)) for name in ("tensorflow", "keras", "tf-keras")] == [1, 0, 0]
    yank(index, STAGING, "2.20.0+cu125.cudnn9.1", "broken")
    assert (yanked(root, "keras"), len(yanked(root, "tf-keras"))) == ({KERAS}, 1)
    yank(index, STAGING, "2.19.1+cu125.cudnn9.1", None)
    assert yanked(root, "keras") == set()
    assert check_index(index, cache, repair=False) == []


def test_a_shared_keras_cannot_come_back_with_other_bytes(index, root, release_of):
    release = release_of(tf="2.21")
    with release.wheels[1].path.open("ab") as keras:
        keras.write(b"\0")
    paths = [wheel.path for wheel in release.wheels]
    wheels = [Wheel(path=path, sha256=sha256_of(path)) for path in paths]
    write_report(make_report(wheels, "gpu"), paths[0])
    for channel in Channel:
        with pytest.raises(PublishError, match=r"already holds keras-3\.16\.0"):
            add_release(index, channel, admit(paths, channel))


def test_a_lost_catalog_is_rebuilt_with_every_release(index, root, cache):
    before = (root / "index.html").read_text()
    (root / STAGING / STACK / "catalog.json").unlink()
    shutil.rmtree(root / STAGING / STACK / "simple")
    assert check_index(index, cache, repair=True)
    assert (root / "index.html").read_text() == before


def test_promoting_one_release_takes_only_its_own_wheels(index, root, cache):
    promote(index, "2.20.0+cu125.cudnn9.1", cache)
    promote(index, "3.10.0+cu125.cudnn9.1", cache)
    names = ("tensorflow", "keras", "tf-keras")
    assert [len(offered(root, name, "stable", STACK)) for name in names] == [1, 2, 1]
