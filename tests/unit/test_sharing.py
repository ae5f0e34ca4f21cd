"""A kernel patch is refused if official code would go on using the old copy of what it changes."""

import pytest

from support.releases import DEFAULT
from support.sets import diff_of, edit_of, make_set
from tfwheel import resources
from tfwheel.errors import PatchError, UsageError
from tfwheel.fetch.kernel_source import fetch_kernel_source
from tfwheel.patch.cxx import declarations_in
from tfwheel.patch.fates import KERNELS
from tfwheel.patch.kernels import patch_kernels
from tfwheel.patch.plan import plan_for

FILES = {
    "a.h": """#pragma once
int Shared(int);
int Wrapped();
inline int Wrapper() { return Wrapped(); }
int Mine();
template <typename T> struct Functor { int operator()(); };
struct Named { static constexpr int kName = 1; int Run(); };
""",
    "a.cc": f"""#include "{KERNELS}a.h"
#include "{KERNELS}own.h"
#define LIMIT 10
namespace tensorflow {{
namespace {{
int Helper() {{ return 11; }}
int Private() {{ return 12; }}
}}
int Shared(int x) {{ return Helper() + LIMIT + 13; }}
int Wrapped() {{ return 14; }}
int Mine() {{ return 15; }}
int Undeclared() {{ return 16; }}
int Named::Run() {{ return 17; }}
#define DEFINE(T) \\
  template <> int Functor<T>::operator()() {{ return 18; }}
DEFINE(float)
int Decode() {{ return 19; }}
REGISTER_UNARY_VARIANT_UNARY_OP_FUNCTION(ZEROS, CPU, Thing, Decode);
class Op : public OpKernel {{
  void Compute() {{ Private(); Mine(); Shared(20); }}
}};
REGISTER_KERNEL_BUILDER(Name("A"), Op);
}}
""",
    "own.h": "inline int Own() { return 21; }\n",
    "b.cc": f"""#include "{KERNELS}a.h"
int Undeclared();
static int Private() {{ return 0; }}
class Op {{ int Compute() {{ return Shared(Wrapper()) + Functor<float>()() + Named::kName; }} }};
REGISTER_KERNEL_BUILDER(Name("B"), Op);
""",
    "a_test.cc": f'#include "{KERNELS}a.h"\nint x = Mine();\n',
}


@pytest.fixture
def patch(tmp_path, cache):
    def apply(diff, **changed):
        files = {f"{KERNELS}{name}": text for name, text in (FILES | changed).items()}
        files["tensorflow/tf_version.bzl"] = 'TF_VERSION = "2.14.1"'
        source = fetch_kernel_source(DEFAULT, make_set(tmp_path / "checkout", files), cache)
        target = DEFAULT.with_sets([make_set(tmp_path / "acme", {"1.diff": diff})])
        series = plan_for(target, resources.PATCHES).added.kernels
        return patch_kernels(target, series, source, tmp_path / "sdk", cache)

    return apply


def edit(old, new="99", name="a.cc", text=None):
    return edit_of(f"{KERNELS}{name}", text or FILES[name], old, new)


@pytest.mark.parametrize("number", ["12", "15", "17", "20"])
def test_what_only_this_file_uses_may_change(patch, number):
    assert patch(edit(number)).sources == (f"{KERNELS}a.cc",)


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("10", "99", "Shared"),
        ("11", "99", "Shared"),
        ("13", "99", "Shared"),
        ("14", "99", "Wrapper"),
        ("16", "99", "Undeclared"),
        ("18", "99", "Functor"),
        ("int Wrapped() { return 14; }", "#if 0\nint Wrapped() { return 14; }\n#endif", "Wrapper"),
    ],
)
def test_what_official_code_also_uses_may_not(patch, old, new, name):
    with pytest.raises(PatchError, match=rf"(?s){name} would change.*b\.cc.*FROM=source"):
        patch(edit(old, new))


def test_a_shared_function_may_change_with_all_of_its_users(patch):
    assert len(patch(edit("13") + edit("return 0", "return 1", "b.cc")).sources) == 2


def test_a_comment_changes_nothing(patch):
    assert patch(edit("+ 13;", "+ 13; /* } */")).sources


@pytest.mark.parametrize("change", [("19", "99"), ("ZEROS", "CONJ")])
def test_a_registration_that_our_copy_leaves_out_may_not_change(patch, change):
    with pytest.raises(PatchError, match="registration other than a kernel's"):
        patch(edit(*change))


@pytest.mark.parametrize("state", ["static int calls = 0; return ++calls", "return ++total"])
def test_a_shared_variable_cannot_be_copied(patch, state):
    text = (
        FILES["a.cc"].replace("return 11", state).replace("#define LIMIT", "int total;\n#define L")
    )
    with pytest.raises(PatchError, match="Shared has variables that would exist twice"):
        patch(edit("20", text=text), **{"a.cc": text})


def test_headers(patch):
    with pytest.raises(PatchError, match=r"header that official code also uses, in .*b\.cc"):
        patch(edit("kName = 1", "kName = 2", "a.h"))
    with pytest.raises(PatchError, match="no compiled file includes"):
        patch(edit("20") + diff_of(f"{KERNELS}new.h", None, "int New();\n"))
    assert patch(edit("20") + edit("21", name="own.h")).sources == (f"{KERNELS}a.cc",)


@pytest.mark.parametrize(
    ("text", "reason"),
    [('REGISTER_OP("New");\n', "defines an op"), ("int Idle() { return 0; }\n", "no kernel")],
)
def test_a_new_file_that_could_not_take_effect(patch, text, reason):
    with pytest.raises(PatchError, match=reason):
        patch(diff_of(f"{KERNELS}new.cc", None, text))


def test_a_checkout_that_has_the_patch_already(patch):
    kernels = patch(edit("20"), **{"a.cc": FILES["a.cc"].replace("20", "99")})
    assert [outcome for _, outcome in kernels.tree.patches] == ["applied"]
    assert kernels.before[f"{KERNELS}a.cc"].decode() == FILES["a.cc"]


def test_a_checkout_with_other_headers_than_the_wheel(patch, tmp_path):
    make_set(tmp_path / "sdk/tensorflow/include", {f"{KERNELS}own.h": FILES["own.h"]})
    patch(edit("20"))
    with pytest.raises(UsageError, match=r"(?s)own\.h differs from the wheel's.*v2\.14\.1"):
        patch(edit("20"), **{"own.h": "int Other();\n"})


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("template <typename T, int N = (1 > 0)> struct A<T, N> final : B<T> { int x; };", "A"),
        ("A::A(int x) : b{x}, c(x) { f(); }", "A"),
        ("Status functor::A<std::pair<int, int>>::Run() const { return {}; }", "A"),
        ('std::string A() { return R"x(}")x" "\\"}"; }', "A"),
        ("int A() {\n#if X\n if (a) {\n#else\n if (b) {\n#endif\n } return 1'000; }", "A"),
        ("TF_CALL_float(REGISTER)\nvoid A() {}", "A"),
        ("auto A = [] { return '}'; }();", "A"),
        ("bool operator<(const A& a, const A& b) { return true; }", "A"),
    ],
)
def test_a_declaration_ends_where_the_compiler_would_end_it(code, name):
    *_, last, following = declarations_in(f"{code}\nint Next() {{ return 0; }}")
    assert (last.names, last.is_definition, following.names) == ({name}, True, {"Next"})
