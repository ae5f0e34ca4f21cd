"""Each way of making a diff gives the same patch."""

import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.sets import diff_of
from tfwheel.cache import Cache
from tfwheel.errors import PatchError
from tfwheel.patch import patch_files
from tfwheel.patch.diffs import read_diffs
from tfwheel.patch.series import parse_patch

FILE, NEW_FILE = "tensorflow/python/ops/nn_ops.py", "tensorflow/python/ops/acme.py"
OLD = "".join(f"line {n}\n" for n in range(9))
NEW = OLD.replace("line 4\n", "four\n")
SUBJECT = "Überall gilt: a subject that is long enough for git to fold it over two lines, or more"


@pytest.fixture
def shell(tmp_path):
    """In a checkout named tensorflow, with an edit that is not committed, beside a clean copy."""
    (path := tmp_path / "tensorflow" / FILE).parent.mkdir(parents=True)
    path.write_text(OLD)
    shutil.copytree(tmp_path / "tensorflow", tmp_path / "old")

    def run(command):
        git = 'git() { command git -c user.name=n -c user.email=n@example.com "$@"; }'
        argv, env = ["sh", "-c", f"{git}; {command}"], {"PATH": "/usr/bin:/bin", "S": SUBJECT}
        done = subprocess.run(argv, cwd=tmp_path / "tensorflow", env=env, capture_output=True)
        assert not done.stderr, done.stderr
        return done.stdout.decode()

    run("git init -qb main; git add .; git commit -qm first")
    path.write_text(NEW)
    return run


def read(text):
    (diff,) = read_diffs(text, Path("acme/0001-fix.diff"))
    return parse_patch(diff.text(diff.files), Path("acme/0001-fix.diff"))


@pytest.mark.parametrize(
    "command",
    [
        "git diff",
        "git diff --no-prefix",
        "git -c diff.mnemonicPrefix=true diff",
        "git commit -qam 0001-fix; git format-patch -1 --stdout",
        "git commit -qam 0001-fix; git format-patch -1 --stdout --signature='The team'",
        "git commit -qam 0001-fix; git show",
        f"diff -u ../old/{FILE} {FILE}",
        f"diff -u $PWD/../old/{FILE} $PWD/{FILE}",
        f"cp ../old/{FILE} {FILE}.orig; diff -u {FILE}.orig {FILE}",
        f"mv {FILE} {FILE}.new; cp ../old/{FILE} {FILE}; diff -u ./{FILE} ./{FILE}.new",
        "cd ..; diff -ur -x .git old tensorflow",
        "cd ..; mv old a; mv tensorflow b; diff -ur -x .git a b",
        "git diff; echo; echo",
    ],
)
def test_every_form_gives_one_text(shell, command):
    assert read(shell(command)).text == read(diff_of(FILE, OLD, NEW)).text


def test_a_mail_keeps_its_words_and_loses_its_wrapping(shell):
    body = "Why.\nStill why.\n\nMore.\n\nApplies-To: ==2.14"
    mail = shell(f'git commit -qasm "$S" -m "{body}"; git format-patch -1 -n -v2 --stdout')
    assert "=?UTF-8?" in mail
    patch = read(mail)
    assert (patch.subject, patch.reason) == (SUBJECT, "Why. Still why.\n\nMore.")
    assert [each in patch.applies_to for each in ("2.14.1", "2.15.0")] == [True, False]
    assert "example.com" not in patch.text
    assert read(shell("git show")).text == patch.text


def test_several_commits_in_one_file(shell):
    commands = f"git commit -qam one; echo x > {NEW_FILE}; git add .; git commit -qm two"
    diffs = read_diffs(shell(f"{commands}; git format-patch -2 --stdout"), Path("both.patch"))
    assert [(each.header, each.files[0].path) for each in diffs] == [
        ("Description: one\n", FILE),
        ("Description: two\n", NEW_FILE),
    ]


@pytest.mark.parametrize("content", ["", "x = 1\\n", "x = 1"])
def test_a_new_file(shell, cache, content):
    patch = read(shell(f"printf '{content}' > {NEW_FILE}; git add .; git diff --cached"))
    assert patch.new_files == [NEW_FILE]
    assert patch_files({FILE: OLD.encode()}, [patch], cache).read() == {
        FILE: NEW.encode(),
        NEW_FILE: content.replace("\\n", "\n").encode(),
    }


def test_a_new_file_that_diff_only_mentions_is_refused(shell):
    with pytest.raises(PatchError, match=r"(?s)only mentions .*acme\.py.*-N"):
        read(shell(f"echo x > {NEW_FILE}; cd ..; diff -ur -x .git old tensorflow"))
    assert read(shell("cd ..; diff -urN -x .git old tensorflow")).new_files == [NEW_FILE]


def test_a_rename(shell, cache):
    patch = read(shell(f"git mv {FILE} {NEW_FILE}; git diff HEAD"))
    tree = patch_files({FILE: OLD.encode()}, [patch], cache)
    assert (tree.read(), tree.removed) == ({NEW_FILE: NEW.encode()}, (FILE,))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (diff_of(FILE, OLD, NEW)[:-8], "damaged"),
        (diff_of(FILE, OLD, NEW) + "+a line that the hunk does not count\n", "in no hunk"),
        (diff_of("tensorflow/../../x.py", OLD, NEW), "outside the tree"),
        (diff_of(".git/config", OLD, NEW), "outside the tree"),
    ],
)
def test_a_damaged_diff(text, message):
    with pytest.raises(PatchError, match=message):
        read(text)


LINES = st.lists(st.sampled_from(["", "a", "-- ", "++ b/x", "--- a", "@@ -1 +1 @@", "From x"]))


@given(LINES, LINES)
def test_lines_that_look_like_a_diffs_own_come_through(tmp_path_factory, old, new):
    old, new = ("".join(f"{line}\n" for line in ["start", *lines]) for lines in (old, [*new, "z"]))
    patch, cache = read(diff_of(FILE, old, new)), Cache(tmp_path_factory.mktemp("cache"))
    assert patch_files({FILE: old.encode()}, [patch], cache).read() == {FILE: new.encode()}
