"""What the helper answers the lowering pass, and what it records for later commands to show."""

import json
from dataclasses import asdict

from instrument.base.errors import Code
from instrument.modules.halide import helper
from instrument.modules.halide.helper_config import HelperConfig
from instrument.modules.halide.status_files import not_profiled, read_statuses


def choose(monkeypatch, config, pipeline, target):
    arguments = ["helper", json.dumps(asdict(config)), "choose", pipeline, target]
    monkeypatch.setattr("sys.argv", arguments)
    assert helper.main() == 0


def test_each_reason_for_leaving_a_pipeline_alone_has_its_code(tmp_path, monkeypatch, capsys):
    config = HelperConfig(str(tmp_path), threshold=7, left_out=["filters::blur"])
    choose(monkeypatch, config, "filters::blur", "x86-64-linux")
    choose(monkeypatch, config, "sharpen", "wasm-32-wasmrt")
    assert capsys.readouterr().out == "0 0 7\n0 0 7\n"
    codes = {name: problem.code for name, problem in read_statuses(tmp_path).items()}
    assert codes == {"blur": Code.NOT_APPLICABLE, "sharpen": Code.UNSUPPORTED}


def test_a_missing_compiler_keeps_its_cause_and_its_fix(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    missing = str(tmp_path / "missing")
    config = HelperConfig(str(tmp_path), threshold=7, compiler=[missing])
    choose(monkeypatch, config, "blur", "x86-64-linux")
    printed = capsys.readouterr()
    assert printed.out == "0 0 7\n"
    assert f"'blur' is not profiled, because cannot run {missing}" in printed.err
    problem = not_profiled("blur", read_statuses(tmp_path)["blur"])
    assert problem.cause.startswith("the Halide pipeline 'blur' is not profiled, because cannot")
    assert problem.fix == "install it"


def test_the_plain_text_of_an_earlier_release_is_still_a_reason(tmp_path):
    (tmp_path / "pipelines").mkdir()
    (tmp_path / "pipelines" / "blur").write_text("no module is on")
    (tmp_path / "pipelines" / "sharpen").write_text("")
    statuses = read_statuses(tmp_path)
    assert str(statuses["blur"]) == "no module is on"
    assert statuses["sharpen"] is None
