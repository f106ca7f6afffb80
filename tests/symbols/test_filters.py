"""Batches of lines through another program."""

from instrument.symbols.filters import run_filter


def test_lines_and_characters_stay_whole_across_blocks():
    lines = [f"{number} {'é' * (number % 50)}" for number in range(20_000)]
    lines.append("x" * 200_000)
    assert list(run_filter(["cat"], lines)) == lines


def test_output_that_comes_late_or_has_no_last_newline_is_kept():
    script = "printf 'one\\ntw'; sleep 0.05; printf 'o\\nthree'"
    assert list(run_filter(["sh", "-c", script], [])) == ["one", "two", "three"]


def test_a_program_that_cannot_run_gives_nothing(tmp_path):
    assert list(run_filter([str(tmp_path / "missing")], ["0x10"])) == []
