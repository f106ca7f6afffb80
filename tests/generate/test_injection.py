"""What ON does to builds of every shape, and what it refuses."""

import re

import pytest

from tests.support.tools import (
    ON,
    PROJECTS,
    Report,
    build,
    compiler_options,
    configure,
    flag_options,
    instrument,
    profile,
    run,
    write_project,
)

pytestmark = pytest.mark.slow

LIBRARIES = PROJECTS / "libraries"
NUMBERS = {"main": 1, "two": 2, "three": 3, "four": 4, "five": 5}
WORK = {"main": 1, "work": 3}
RUNS_APP = "add_custom_target(check ALL COMMAND app)"


def counts(tree, program="app/app"):
    build(tree)
    return profile(tree / "out", tree / program).calls


def failure(source, tree, *options):
    """The one line of ours in a configure that fails."""
    error = configure(source, tree, ON, *options, status=1).stderr
    assert "Traceback" not in error
    (line,) = (line for line in error.splitlines() if line.strip().startswith("instrument: "))
    return line


@pytest.mark.parametrize("lto", ["", "-flto"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_every_linker_with_and_without_lto(tree, compiler, linker, lto):
    # lld cannot read GCC's intermediate code, so such a build uses the fat objects' machine code.
    fat = (
        "-ffat-lto-objects -fno-use-linker-plugin"
        if (compiler, linker) == ("gcc", "lld") and lto
        else ""
    )
    flags = f"-O2 -ffunction-sections {lto} {fat}"
    link = f"-fuse-ld={linker} -Wl,--gc-sections -Wl,--no-undefined -Wl,--fatal-warnings"
    link_options = [f"-DCMAKE_{kind}_LINKER_FLAGS={link}" for kind in ("EXE", "SHARED")]
    configure(LIBRARIES, tree, ON, *compiler_options(compiler), *flag_options(flags), *link_options)
    assert "warning" not in build(tree).stdout
    assert counts(tree) == NUMBERS


@pytest.mark.parametrize(
    "options",
    [
        ["-DCMAKE_UNITY_BUILD=ON"],
        ["-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON", "-DCMAKE_BUILD_TYPE=Release"],
        ["-DCMAKE_BUILD_TYPE=None", "-DCMAKE_C_FLAGS=-std=c90 -pedantic -Wall -Wextra -Werror"],
        flag_options("-O2 -fomit-frame-pointer -fno-asynchronous-unwind-tables -masm=intel"),
        flag_options("-O1 -fsanitize=address,undefined"),
    ],
    ids=["unity", "ipo", "c90", "lean", "sanitizers"],
)
def test_build_options(tree, compiler, options):
    configure(LIBRARIES, tree, ON, *compiler_options(compiler), *options)
    found = counts(tree)
    assert {name: found[name] for name in NUMBERS} == NUMBERS


def test_multi_config(tree):
    configure(LIBRARIES, tree, ON, generator="Ninja Multi-Config")
    build(tree, "--config", "Release")
    assert profile(tree / "out", tree / "app/Release/app").calls == NUMBERS


def test_each_language_has_its_own_compiler(tmp_path, tree):
    source = write_project(
        tmp_path / "s", "target_sources(app PRIVATE more.cpp raw.S)", languages="C CXX ASM"
    )
    (source / "raw.S").write_text('.section .note.GNU-stack,"",@progbits\n')
    options = [
        "-DCMAKE_C_COMPILER=gcc",
        "-DCMAKE_CXX_COMPILER=clang++-19",
        "-DCMAKE_CXX_STANDARD=20",
    ]
    (source / "more.cpp").write_text(
        "#include <string>\n__attribute__((constructor)) void early() { std::string(99, 'x'); }"
    )
    configure(source, tree, ON, *options)
    assert counts(tree, "app").items() >= {**WORK, "early": 1}.items()
    assert "assembly sources are only sampled" in instrument("explain", tree).stdout


def test_cxx_only_project_with_a_late_target(tmp_path, tree, compiler):
    late = "set_source_files_properties(main.c PROPERTIES LANGUAGE CXX)\n"
    late += "cmake_language(DEFER CALL add_executable late main.c)"
    configure(
        write_project(tmp_path / "s", late, languages="CXX"), tree, ON, *compiler_options(compiler)
    )
    assert counts(tree, "late") == WORK


@pytest.mark.parametrize("flags", ["-O2", "-O2 -fPIC -B/usr/bin"], ids=["wrapped", "unwrapped"])
def test_nested_function_with_and_without_our_assembler(tmp_path, tree, flags):
    source = write_project(tmp_path / "s")
    (source / "main.c").write_text(
        "int main(int argc, char **argv) {\n"
        "    __attribute__((noipa)) void nested(void) { argc++; }\n"
        "    for (int i = 0; i < 1000000; i++) nested();\n"
        "    return argc != 1000001;\n"
        "}\n"
    )
    configure(source, tree, ON, *flag_options(flags))
    assert counts(tree, "app") == {"main": 1, "nested.0": 1_000_000}
    assert Report(tree / "out").paths["main/nested.0"]["calls"] is None
    assert ("gs gs" in run("objdump", "-d", tree / "app").stdout) == ("-B" not in flags)


def test_project_that_globs_and_reuses_its_sources(tmp_path):
    body = """
        file(GLOB_RECURSE found *.c *.S)
        list(FILTER found EXCLUDE REGEX CMakeFiles)
        add_library(all_of_it STATIC ${found})
        add_custom_target(lint ALL ${CMAKE_COMMAND} -E compare_files
            $<TARGET_PROPERTY:app,SOURCES> $<TARGET_PROPERTY:all_of_it,SOURCES>
            COMMAND_EXPAND_LISTS WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
    """
    source = write_project(tmp_path / "s", body)
    for _ in range(2):
        configure(source, source / "build", ON)
    assert counts(source / "build", "app") == WORK


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_changed_setting_reaches_every_link_and_archive(tree, generator):
    for name in ("first", "second"):
        configure(LIBRARIES, tree, ON, f"-DINSTRUMENT_BLOCK=function:{name}", generator=generator)
        build(tree)
        for file in ("app/app", "libarchive.a", "libdynamic.so"):
            found = {*re.findall(rb"function:\w+", (tree / file).read_bytes())}
            assert found == {f"function:{name}".encode()}


def test_plain_consumer_of_an_archive_is_profiled(tmp_path, tree, out):
    configure(LIBRARIES, tree, ON)
    build(tree)
    (tmp_path / "user.c").write_text("void three(void); int main(void) { three(); return 0; }")
    run("gcc", "user.c", tree / "libarchive.a", "-o", "user")
    assert profile(out, tmp_path / "user").calls == {"three": 1}


def test_folding_linker_and_mapped_paths(tmp_path):
    source = tmp_path / "s"
    write_project(source, "target_link_options(app PRIVATE -fuse-ld=lld LINKER:--icf=all)")
    twin = 'void a(void) { __asm__ volatile(""); }'
    (source / "main.c").write_text((source / "main.c").read_text() + twin)
    configure(
        source, source / "b", ON, *flag_options(f"-ffunction-sections -ffile-prefix-map={source}=.")
    )
    assert counts(source / "b", "app") == WORK
    assert Report(source / "b" / "out")["work"]["file"] == "main.c"


def test_program_named_like_our_folder(tmp_path, tree):
    source = write_project(tmp_path / "s", "add_executable(instrument main.c)")
    assert "CMAKE_RUNTIME_OUTPUT_DIRECTORY" in failure(source, tree)
    configure(source, tree, ON, "-DCMAKE_RUNTIME_OUTPUT_DIRECTORY=bin")
    assert counts(tree, "bin/instrument") == WORK


def test_whole_archives_bring_several_copies_of_the_runtime(tmp_path, tree, compiler):
    body = (
        f"add_library(a STATIC {LIBRARIES}/two.c)\nadd_library(b STATIC {LIBRARIES}/three.c)\n"
        "target_link_libraries(app -Wl,--whole-archive a b -Wl,--no-whole-archive)"
    )
    configure(write_project(tmp_path / "s", body), tree, ON, *compiler_options(compiler))
    assert counts(tree, "app") == WORK


def dynamic_interface(binary):
    needs = re.findall(
        r"\((?:NEEDED|RPATH|RUNPATH|TEXTREL)\).*", run("readelf", "-d", binary).stdout
    )
    exports = run("nm", "-D", "--defined-only", "--format=just-symbols", binary).stdout
    return needs, exports.split()


def test_no_dependency_search_path_or_symbol_is_added(tree, compiler):
    interfaces = []
    for switch in ("OFF", "ON"):
        configure(LIBRARIES, tree, f"-DENABLE_PROFILING={switch}", *compiler_options(compiler))
        build(tree)
        interfaces.append([dynamic_interface(tree / name) for name in ("app/app", "libdynamic.so")])
    assert interfaces[0] == interfaces[1]
    assert "five" in interfaces[1][1][1]


def test_outside_consumer_links_the_installed_export(tmp_path, tree, compiler):
    prefix, consumer = tmp_path / "prefix", tmp_path / "consumer"
    configure(LIBRARIES, tree, ON, *compiler_options(compiler))
    build(tree)
    run("cmake", "--install", tree, "--prefix", prefix)
    exports = [tree / "in_tree.cmake", *prefix.rglob("*.cmake")]
    assert not any("instrument" in p.read_text().replace(str(tmp_path), "") for p in exports)
    run("cmake", "-S", LIBRARIES / "consumer", "-B", consumer, f"-DCMAKE_PREFIX_PATH={prefix}")
    assert counts(consumer, "consumer")["five"] == 5


def test_optimisation_level_is_kept(tree):
    configure(LIBRARIES, tree, ON, "-DCMAKE_BUILD_TYPE=MinSizeRel")
    build(tree)
    description = run("readelf", "--debug-dump=info", tree / "app/app").stdout
    producers = re.findall(r"DW_AT_producer.*", description)
    assert producers
    for words in map(str.split, producers):
        assert [word for word in words if word.startswith("-O")] == ["-Os"]
        assert words.count("-mfentry") == words.count("-g") == 1


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_paths_with_spaces_accents_and_dollars(tmp_path, generator):
    tree = tmp_path / "build é, (x) $1"
    configure(
        write_project(tmp_path / "my source ü", "add_library(archive STATIC main.c)\n" + RUNS_APP),
        tree,
        ON,
        generator=generator,
    )
    build(tree)
    run(tree / "app")
    assert Report(tree)["work"]["file"] == "main.c"


def test_dormant_build_wakes(tmp_path, tree, out):
    configure(write_project(tmp_path / "s"), tree, ON, "-DINSTRUMENT_DEFAULT_MODE=off")
    build(tree)
    run(tree / "app")
    assert not (tree / "instrument" / "profiles").exists()
    assert profile(out, tree / "app", mode="exact").calls == WORK
    instrument("run", "--", tree / "app")
    assert Report(tree).calls == WORK


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("-DINSTRUMENT_MODULES=fucntions", "unknown module 'fucntions'; did you mean 'functions'?"),
        ("-DINSTRUMENT_MODULE=functions", "did you mean INSTRUMENT_MODULES?"),
        ("-DINSTRUMENT_BLOK=target:x", "did you mean INSTRUMENT_BLOCK?"),
        ("-DINSTRUMENT_MODE=exact", "INSTRUMENT_DEFAULT_MODE"),
        ("-DINSTRUMENT_DEFAULT_MODE=exakt", "did you mean 'exact'?"),
        ("-DINSTRUMENT_ALLOW=traget:app", "did you mean 'target:app'?"),
    ],
)
def test_bad_option(tmp_path, tree, option, words):
    assert words in failure(write_project(tmp_path / "s"), tree, option)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("set(CMAKE_C_COMPILER_VERSION 9.4.0)", "the compiler GCC 9.4.0 is not supported"),
        ("set(CMAKE_C_COMPILER_ID Intel)", "use GCC 11 or Clang 14"),
        ("set(CMAKE_SYSTEM_NAME FreeBSD)", "the platform FreeBSD is not supported"),
    ],
)
def test_unsupported_build_stops_or_builds_plain(tmp_path, tree, body, words):
    source = write_project(tmp_path / "s", body)
    assert words in failure(source, tree)
    assert (
        "without profiling" in configure(source, tree, ON, "-DINSTRUMENT_UNSUPPORTED=skip").stdout
    )
    build(tree)
    assert "instrument" not in run("nm", tree / "app").stdout


def test_explain_gives_reasons_and_checks_the_files(tmp_path, tree):
    body = "add_library(narrow STATIC main.c)\ntarget_compile_options(narrow PRIVATE -m32)\n"
    body += "add_executable(tool main.c)"
    configure(write_project(tmp_path / "s", body), tree, ON, "-DINSTRUMENT_BLOCK=target:tool")
    assert "check: not built yet" in instrument("explain", tree).stdout
    build(tree)
    text = instrument("explain", tree).stdout
    assert re.search(r"app \(executable\): injected functions\n +compile C: -p ", text)
    assert re.search(r"narrow \(static library\): skipped\n.*-m32 is not supported", text)
    assert re.search(r"tool \(executable\): skipped\n.*lists leave it out", text)
    assert "check: has the runtime" in text
    (tree / "tool").replace(tree / "app")
    assert "lacks the runtime" in instrument("explain", tree, status=1).stdout
