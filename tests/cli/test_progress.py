import pytest

from imbtk.cli import _output


@pytest.mark.parametrize("is_terminal", [False, True])
def test_the_time_left_follows_the_pace_since_the_stage_began(is_terminal, monkeypatch, capsys):
    now = [0.0]
    monkeypatch.setattr(_output, "monotonic", lambda: now[0])
    monkeypatch.setenv("TTY_COMPATIBLE", str(int(is_terminal)))
    monkeypatch.setenv("TERM", "xterm")
    with _output.progress_bar() as update:
        update("Reading", 0, 1)
        now[0] = 1000
        update("Tuning", 10, 30)  # resumed
        now[0] += 60
        update("Tuning", 12, 30)
    assert "about 0:09:00 left" in capsys.readouterr().err
