"""A window has what was done in it, and nothing else, whatever starts or ends meanwhile."""

import os
import shutil
import signal
import tarfile
import time

import pytest

from instrument.formats.iprof import parse_recording
from instrument.formats.live_recording import LiveRecording
from instrument.formats.processes import process_key, thread_is_busy
from instrument.formats.reader import LinesOf
from instrument.formats.window import since
from instrument.readers import window_names
from tests.support.live_tools import Windows, called, serving, wait_until
from tests.support.tools import ROOT, Report
from tests.support.wait_tools import metric, time_off, waits_under

# Of a limit that the window's own length gives: two clocks, and a sample at either end.
SLACK = 0.03
LONG_BEFORE = 0.4  # how long a wait has lasted when the window opens. It may well be longer


def work_b(times, requests=None):
    """The calls of serve_b(), called so many times for so many requests in all."""
    requests = times if requests is None else requests
    return {
        "serve_b": times,
        "work_b": requests,
        "shared_step": requests,
        "tiny_b": 100 * requests,
    }


def members(report):
    return sum(thread["members"] for thread in report.data["threads"])


def processes(report):
    threads = report.data["threads"]
    earlier = sum(thread.get("earlier_processes", 0) for thread in threads)
    return len({thread["pid"] for thread in threads}) + earlier


def of_service(report):
    """Leaves out the calls of the code that obeys the test, which the compiler may inline."""
    prefixes = ("serve_", "work_", "tiny_", "shared_step")
    return {name: calls for name, calls in called(report).items() if name.startswith(prefixes)}


class Timed:
    """Takes a window, and says how long it was at least and at most."""

    def __init__(self, out):
        self._before = time.monotonic()
        self._windows = Windows(out)
        self._after = time.monotonic()

    def end(self):
        self.shortest = time.monotonic() - self._after - SLACK
        start = self._windows.watcher.latest
        end = self._windows.watcher.take()
        self.longest = time.monotonic() - self._before + SLACK
        return self._windows.between(start, end)


def test_a_later_window_has_only_the_later_work(program, out, mode):
    with serving(out, program, INSTRUMENT_MODE=mode) as service:
        service.ask("a 100")
        windows = Windows(out, lines_of=LinesOf.EVERYTHING)
        service.ask("b 300")
        report = windows.next()
        assert of_service(report) == work_b(1, 300)
        assert not {"serve_a", "work_a", "tiny_a"} & set(report.names.values())
        assert report.paths["main/serve_b/shared_step"]["calls"] == 300
        assert report.calls["main"] == 0
        assert report.complete
        assert report.warnings == ""
        # Lines divide the window's samples, and not the run's.
        for frame in report.frames:
            assert sum(line["samples"] for line in frame.get("lines", ())) <= frame["samples"]

        service.ask("a 7", "b 2")
        later = of_service(windows.next())
        assert later == {**work_b(1, 2), "serve_a": 1, "work_a": 7, "tiny_a": 700, "shared_step": 9}
        assert of_service(windows.next()) == {}


def test_a_window_has_its_own_counts_by_caller(program, out):
    with serving(out, program, INSTRUMENT_MODE="callers") as service:
        service.ask("a 100", "b 100")
        windows = Windows(out)
        service.ask("b 300")
        report = windows.next()
    by_caller = {frame["name"]: frame["callers"] for frame in report.frames if "callers" in frame}
    assert "tiny_a" not in by_caller
    assert by_caller["tiny_b"] == {report["serve_b"]["id"]: 30_000}
    assert by_caller["shared_step"] == {report["serve_b"]["id"]: 300}


def test_a_function_that_is_demoted_in_the_window_keeps_its_count(service, out):
    service.ask("b 1")
    assert Report(out)["tiny_b"]["timing"] == "measured"
    windows = Windows(out)
    service.ask("b 1000")
    report = windows.next()
    assert report["tiny_b"]["timing"] == "sampled"
    assert of_service(report) == work_b(1, 1000)


def test_windows_of_a_busy_service_add_up_to_its_run(program, out):
    """Each copy is made while the file is being written, and while it grows."""
    with serving(out, program) as service:
        windows = Windows(out)
        service.ask("a 100", "serve")
        service.process.stdin.write("threads 150\nforks 150\nstop\n")
        service.process.stdin.close()
        sums = {}
        while windows.watcher.latest.programs():
            report = windows.next()
            assert "damaged" not in report.warnings
            for name, calls in of_service(report).items():
                sums[name] = sums.get(name, 0) + calls
        assert service.process.wait() == 0
    whole = of_service(Report(out))
    assert whole["serve_b"] == whole["serve_a"] - 1 + 300
    for name, calls in whole.items():
        # A copy may have the first calls of a process without its record, and they are then lost.
        assert 0.9 * calls <= sums[name] <= calls


@pytest.mark.parametrize("earlier", [2, 140])  # After 128, the runtime reuses its records.
@pytest.mark.parametrize("kind", ["threads", "forks"])
def test_those_that_start_and_end_in_it(service, out, kind, earlier):
    service.ask(f"{kind} {earlier}")
    windows = Windows(out)
    service.ask(f"{kind} 5")
    report = windows.next()
    assert of_service(report) == work_b(5)
    assert members(report) == 6
    assert processes(report) == (6 if kind == "forks" else 1)
    assert report.complete


def test_several_programs_and_their_forks(service, program, out):
    service.ask("start_worker 9")
    with serving(out, program) as second, serving(out, program) as finished:
        finished.ask("a 5")
        finished.end()
        windows = Windows(out)
        assert len(windows.watcher.latest.programs()) == 3
        service.ask("worker 2", "b 3")
        second.ask("b 4")
        report = windows.next()
    assert of_service(report) == work_b(3, 9)
    assert processes(report) == 3


def test_a_daemon_whose_first_process_has_ended(service, out):
    (pid,) = service.ask("daemon")
    assert service.process.wait() == 0
    windows = Windows(out)
    service.ask("b 3")
    report = windows.next()
    assert of_service(report) == work_b(1, 3)
    assert [thread["pid"] for thread in report.data["threads"]] == [int(pid)]
    assert report.complete


def test_a_program_that_ends_and_one_that_starts(service, program, out):
    windows = Windows(out)
    service.ask("b 2")
    service.end()
    with serving(out, program) as short:
        short.ask("b 3")
        short.end()
    with serving(out, program) as restarted:
        restarted.ask("b 4")
        report = windows.next()
        assert of_service(report) == work_b(3, 9)
        assert report.calls["main"] == 2
        assert report.complete

        restarted.ask("b 1")
        report = windows.next()
        assert of_service(report) == work_b(1)
        assert processes(report) == 1


def test_a_kill_is_told_of_only_in_its_own_window(service, out):
    (pid,) = service.ask("start_worker 1")
    (worker,) = {thread["pid"] for thread in Report(out).data["threads"]} - {int(pid)}
    windows = Windows(out)
    service.ask("worker 2")
    os.kill(worker, signal.SIGKILL)
    wait_until(lambda: process_key(worker) is None)
    report = windows.next()
    assert of_service(report) == work_b(1, 2)
    assert "service was killed or crashed" in report.warnings
    assert not report.complete

    report = windows.next()
    assert report.complete
    assert processes(report) == 1


def test_a_wait_that_lasts_through_it(service, out):
    service.ask("close_gate")
    service.wait_for_waits(2)
    time.sleep(LONG_BEFORE)
    timed = Timed(out)
    time.sleep(0.1)
    report = timed.end()
    assert called(report) == {}
    for function, kind in (("main", "read"), ("pass_gate", "mutex")):
        (wait,) = waits_under(report, function)
        assert (wait["kind"], wait["count"]) == (kind, 1)
        assert timed.shortest <= time_off(report[function]) <= timed.longest
    (lock,) = report.data["locks"]
    assert timed.shortest <= lock["waited"] <= timed.longest


def test_a_wait_that_ends_in_it(service, out):
    service.ask("close_gate")
    service.wait_for_waits(2)
    time.sleep(LONG_BEFORE)
    timed = Timed(out)
    time.sleep(0.1)
    service.ask("open_gate")
    report = timed.end()
    for function in ("main", "pass_gate"):
        assert 0.1 - SLACK <= report[function]["total"] <= timed.longest
    (lock,) = report.data["locks"]
    assert lock["count"] == 1
    assert 0.1 - SLACK <= lock["waited"] <= timed.longest
    held = [hold["waited"] for node in report.data["tree"] for hold in node.get("holds", ())]
    assert sum(held) == pytest.approx(lock["waited"], abs=SLACK)


@pytest.mark.parametrize("sampling", ["1", "0"])
def test_a_call_that_lasts_through_it(program, out, sampling):
    def cpu_of_process():
        return time.clock_gettime(~pid << 3 | 2)  # the clock that clock_getcpuclockid() gives

    def let_it_run(seconds):
        goal = cpu_of_process() + seconds
        wait_until(lambda: cpu_of_process() > goal)

    with serving(out, program, INSTRUMENT_SAMPLING=sampling) as service:
        pid = int(service.ask("spin")[0])
        let_it_run(LONG_BEFORE)
        timed = Timed(out)
        let_it_run(0.2)
        report = timed.end()
        assert report.calls["spin"] == 0
        assert metric(report["spin"], "cpu") > 0
        assert report["spin"]["total"] <= timed.longest

        timed = Timed(out)
        service.ask("stop")
        report = timed.end()
        spun = [frame["total"] for frame in report.frames if frame["name"] == "spin"]
        assert sum(spun) <= timed.longest  # It may have stopped without running in the window.


def test_a_copy_of_a_running_program_s_file_is_no_program(service, out):
    shutil.copy(service.file, out / "copy.iprof")
    assert Windows(out).watcher.latest.programs() == ["service"]


@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, 0)])
def test_a_file_that_is_taken_away(service, program, out, harm):
    with serving(out, program) as other:
        other.wait_for_waits()
        windows = Windows(out)
        file = other.file
        harm(file)
        service.ask("b 1")
        report = windows.next()
    assert of_service(report) == work_b(1)
    assert file.name in report.warnings
    assert not report.complete


def test_each_address_is_looked_up_once(service, out, monkeypatch):
    asked = []

    def resolve(path, build_id, ran_at, addresses, *more):
        asked.extend((path, address) for address in addresses)
        return real_resolve(path, build_id, ran_at, addresses, *more)

    real_resolve = window_names.resolve
    monkeypatch.setattr(window_names, "resolve", resolve)
    windows = Windows(out)
    for line, name in (("a 1", "work_a"), ("b 1", "work_b"), ("a 1", "work_a")):
        service.ask(line)
        assert windows.next().calls[name] == 1
    assert len(asked) == len(set(asked)) > 0


def test_watching_leaves_the_file_as_it_is(service, out):
    wait_until(lambda: not thread_is_busy(service.process.pid, service.process.pid))
    before = service.file.read_bytes(), sorted(out.rglob("*"))
    Windows(out).next()
    assert (service.file.read_bytes(), sorted(out.rglob("*"))) == before


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_file_of_any_version_less_itself_is_nothing(tmp_path, version):
    with tarfile.open(ROOT / "tests" / "data" / f"format-{version}.tar.xz") as archive:
        for number, name in enumerate(archive.getnames()):
            if name.endswith(".iprof"):
                (tmp_path / f"{number}.iprof").write_bytes(archive.extractfile(name).read())
    calls = 0
    for path in tmp_path.glob("*.iprof"):
        recording = parse_recording(path)
        copy = LiveRecording(**vars(recording), running=frozenset([0, *recording.forks]))
        for number, thread in since(copy, copy).threads.items():
            whole = list(recording.threads[number].nodes())
            calls += sum(entry[2] for _, entry in whole)
            assert list(thread.nodes()) == [(key, (*entry[:2], 0, 0, 0)) for key, entry in whole]
            assert not any((thread.samples(), thread.waits(), thread.counts(), thread.counters()))
    assert calls
