"""What the planner can ask about a build's targets."""

import pytest

from instrument.plan.build import Compiler
from instrument.plan.flags import DEBUG_INFORMATION
from instrument.plan.machines import AARCH64, PORTABLE, X86_64, hook_kind
from instrument.plan.prefixes import prefix_maps
from tests.support.builds import build_of, target


def test_object_code_goes_into_every_link_above_it():
    build = build_of(
        target("core", "STATIC_LIBRARY"),
        target("middle", "SHARED_LIBRARY", uses=("core",)),
        target("app", uses=("middle",)),
        target("other"),
    )
    assert build.embedding(["core"]) == {"middle", "app"}
    assert build.embedding(["middle"]) == set()


def test_libraries_that_link_each_other():
    build = build_of(
        target("a", "STATIC_LIBRARY", uses=("b",)), target("b", "STATIC_LIBRARY", uses=("a",))
    )
    assert build.embedding(["a"]) == {"a", "b"}


def test_a_precompiled_header_joins_its_owner_and_all_its_users():
    build = build_of(
        target("owner"),
        target("first", PRECOMPILE_HEADERS_REUSE_FROM="owner"),
        target("second", PRECOMPILE_HEADERS_REUSE_FROM="owner"),
        target("alone"),
    )
    assert build.sharing_precompiled_headers(["first"]) == {"owner", "first", "second"}
    assert build.sharing_precompiled_headers(["alone"]) == {"alone"}


def test_only_public_link_items_are_passed_on():
    build = build_of(
        target("library", "SHARED_LIBRARY", LINK_LIBRARIES="z", INTERFACE_LINK_LIBRARIES="m"),
        target("app", uses=("library",), LINK_LIBRARIES="library;dl"),
    )
    assert set(build.links_of(build.targets[1]).split(";")) == {"library", "dl", "m"}


@pytest.mark.parametrize(
    ("maker", "version", "is_new_enough"),
    [("GNU", "11.1", True), ("GNU", "9.5", False), ("GNU", "", False), ("Intel", "2024", False)],
)
def test_compiler_versions(maker, version, is_new_enough):
    assert Compiler(("cc",), maker, version).is_at_least({"GNU": 11}) == is_new_enough


@pytest.mark.parametrize(
    ("machine", "kind"),
    [
        ("x86_64-linux-gnu", X86_64),
        ("x86_64-none-linux-android24", PORTABLE),
        ("aarch64-none-linux-android24", AARCH64),
        ("riscv64-linux-gnu", PORTABLE),
    ],
)
def test_kinds_of_hook(machine, kind):
    assert hook_kind(machine) == kind


def test_prefix_maps_put_inner_folders_last():
    maps = prefix_maps(build_of(target("app", sources=["/project/a.c", "/elsewhere/b.c"])))
    assert list(maps.items()) == [
        ("/tree", "/instrument/demo/build"),
        ("/project", "/instrument/demo/source"),
    ]


@pytest.mark.parametrize(
    ("flags", "found"), [("-g", "-g"), ("-O2 -ggdb3", "-ggdb3"), ("-g0", None), ("-g -g0", None)]
)
def test_the_last_flag_says_whether_a_project_wants_debug_information(flags, found):
    assert DEBUG_INFORMATION.find(flags.split()) == found
