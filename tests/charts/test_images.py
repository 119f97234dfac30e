import os
import pickle
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import pytest

from regpipe.charts.fast.paint import to_image
from regpipe.charts.spec import Axis, Chart, Panel, Points

pytestmark = pytest.mark.filterwarnings("error")


def labelled(text):
    return Chart([Panel([Points([1, 2], [1, 2])], Axis(text))])


@pytest.mark.parametrize("text", [r"$\frac{$ 50%_a $x$", "<b>&amp;", "気温 तापमान حرارة"])
def test_any_label_is_drawn_as_typed_and_without_warnings(text, caplog):
    assert text in ElementTree.fromstring(to_image(labelled(text))).itertext()
    assert to_image(labelled(text), "png") != to_image(labelled("x"), "png")
    assert not caplog.records


def test_control_codes_cannot_spoil_an_svg():
    assert "a�b c" in ElementTree.fromstring(to_image(labelled("a\x00b\nc"))).itertext()


def test_images_are_the_same_in_another_process_with_a_hostile_matplotlibrc(chart, tmp_path):
    settings = "text.usetex: True\nfont.size: 30\nfont.style: italic\nsvg.id: x\npath.snap: True"
    (tmp_path / "matplotlibrc").write_text(settings + "\ntext.antialiased: False")
    script = (
        "import pickle, sys\n"
        "from regpipe.charts.fast.paint import to_image\n"
        "chart = pickle.load(sys.stdin.buffer)\n"
        "sys.stdout.buffer.write(to_image(chart) + to_image(chart, 'png'))\n"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    done = subprocess.run(
        [sys.executable, "-c", script],
        input=pickle.dumps(chart),
        env={**os.environ, "MATPLOTLIBRC": str(tmp_path)},
        capture_output=True,
        check=True,
    )
    assert done.stdout == to_image(chart) + to_image(chart, "png")


def test_drawing_leaves_the_users_settings_alone(chart):
    before = dict(dict.items(matplotlib.rcParams))
    to_image(chart)
    assert dict(dict.items(matplotlib.rcParams)) == before
