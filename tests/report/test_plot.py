from dataclasses import replace

import pytest
from builders import HARDWARE, allocation, atomic, run_atomics, run_of, timed, untimed, written
from foreign_files import entry, google, pytest_benchmark, read, row

from atomics.errors import UserError
from atomics.model import Case
from atomics.report.charts import charts, save_charts


def sweep():
    return [atomic(strategy=name, threads=threads) for name in ("native", "lock") for threads in (1, 2, 4)]


def test_a_sweep_shows_throughput_on_log_axes_under_the_hardware():
    cases = sweep()
    ((name, figure),) = charts(run_of(*cases), None)
    (axes,) = figure.axes
    assert (name, axes.get_xscale(), axes.get_yscale()) == ("throughput-threads-cpu", "log", "log")
    assert HARDWARE["cpu"] in figure.get_suptitle()
    assert list(axes.lines[0].get_ydata()) == [1 / each.seconds for each in cases[:3]]


def test_each_family_gets_its_chart():
    run = run_of(*sweep(), atomic(slots=32), allocation(), allocation(size=2**20), atomic("cuda"), timed())
    assert [name for name, _ in charts(run, run)] == [
        "against-baseline",
        "throughput-threads-cpu",
        "throughput-slots-cpu",
        "allocation-cuda",
        "times-atomic-cuda",
        "times-example",
    ]


def test_names_stay_text_in_labels_and_file_names(tmp_path):
    odd = replace(timed(), case=Case(r"$\nope{$", "../../up"))
    (path,) = save_charts(run_of(odd), None, tmp_path, "svg")
    assert path == tmp_path / "times-up.svg"
    assert r"$\nope{$" in path.read_text()


def test_nothing_to_plot_and_a_bad_folder_are_refused(tmp_path):
    with pytest.raises(UserError, match="nothing to plot"):
        save_charts(run_of(untimed()), None, tmp_path, "png")
    with pytest.raises(UserError, match="timed in both"):
        save_charts(run_of(timed("a")), run_of(timed("b")), tmp_path, "png")
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="--out"):
        save_charts(run_of(timed()), None, tmp_path / "file", "png")


def test_the_command_writes_png_by_default(tmp_path):
    path = written(tmp_path / "run.json", run_of(*sweep()))
    reply = run_atomics("plot", path, path, "--out", tmp_path / "charts")
    images = sorted((tmp_path / "charts").iterdir())
    assert reply.stdout.splitlines() == [str(image) for image in images]
    assert [image.read_bytes()[:4] for image in images] == [b"\x89PNG"] * 2


def test_another_tools_families_become_sweeps_or_share_one_chart(tmp_path):
    rows = [row(f"Copy<{ctype}>/{size}", size, "s") for ctype in ("int", "char") for size in (512, 8, 64)]
    run = read(tmp_path, google(*rows, row("fence"), row("load/1")))
    figures = dict(charts(run, run))
    assert list(figures) == ["against-baseline", "sweeps", "times"]
    (panel,) = figures["sweeps"].axes
    assert [(line.get_linestyle(), list(line.get_ydata())) for line in panel.lines[:2]] == [
        ("-", [8, 64, 512]),
        ("--", [8, 64, 512]),
    ]
    assert [text.get_text().strip() for text in panel.get_legend().get_texts()] == ["template=int", "template=char"]
    assert [label.get_text() for label in figures["times"].axes[0].get_yticklabels()] == ["fence", "load/1"]


def test_cases_that_their_axes_do_not_tell_apart_get_rows_on_as_many_pages_as_needed(tmp_path):
    entries = [entry(f"t[{n}]", params={"n": n % 5, "f": f"<function at 0x{n}>"}) for n in range(45)]
    figures = dict(charts(read(tmp_path, pytest_benchmark(*entries)), None))
    assert {name: len(each.axes[0].get_yticks()) for name, each in figures.items()} == {"times-1": 40, "times-2": 5}


def test_another_tools_names_stay_text_in_titles_axes_and_legends(tmp_path):
    name = r"_$\nope{$"
    rows = [row(f"{name}/{name}a:{n}/{name}b:{kind}") for kind in "xy" for n in (0, 1, 2)]
    (path,) = save_charts(read(tmp_path, google(*rows)), None, tmp_path, "svg")
    assert all(text in path.read_text() for text in (f"{name} ", f"{name}a", f"{name}b=x"))
