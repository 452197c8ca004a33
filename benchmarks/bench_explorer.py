"""From a slider's move to the repaint, curve included, in headless Chromium."""

import shutil
import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import SHARED, Row

import ifthen
from ifthen import examples

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from explorer_support import browsing, explorer

ALARM = """prior "alarm.bif.gz"
let x = 0.6; let y = 0.5
learn Q(BP = LOW) = x
learn Q(SAO2 = LOW) = y
learn if HYPOVOLEMIA then CVP = HIGH with probability 0.8
ask Q(HYPOVOLEMIA); ask Q(LVFAILURE); ask Q(INTUBATION = NORMAL)
"""

# The clock stops after the frame in which both the picture and the curves have had their first reply.
MOVE = """const [index, share] = arguments;
  const slider = document.querySelectorAll("#sliders [type=range]")[index];
  const answered = (id) => new Promise((resolve) => {
    document.getElementById(id).addEventListener("filled", resolve, { once: true });
  });
  const replies = Promise.all([answered("beliefs"), answered("curves")]);
  const start = performance.now();
  slider.value = +slider.min + share * (slider.max - slider.min);
  slider.dispatchEvent(new Event("input"));
  return replies
    .then(() => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve))))
    .then(() => [(performance.now() - start) / 1000, slider.valueAsNumber]);"""


def measured(page, model, name, target):
    """Each slider in turn: the first only moves the curves' point, and the others change the curves."""
    page.settle("curves", "inferences", "claims")
    times, values, names = [], {}, list(model.parameters)
    for move in range(-1, 8):
        index = move % len(names)
        seconds, values[names[index]] = page.run(MOVE, index, 0.15 + 0.7 * (move * 0.37 % 1))
        times += [seconds] * (move >= 0)
        page.settle("curves", "inferences")
    shown = [float(text.replace(",", "")) for text in page.texts("#answers td:not(.text)") if text != "–"]
    expected = model.solve(values).answers()[0].posterior
    assert any(abs(each - expected) <= 1e-4 * max(1, abs(expected)) for each in shown), (
        name,
        shown,
        expected,
    )
    remark = f"median of {len(times)} moves; the slowest took {1000 * max(times):.0f} ms"
    return Row(f"Explorer, slider to repaint: {name}", statistics.median(times), target=target, remark=remark)


def rows():
    with TemporaryDirectory() as folder:
        shutil.copy(SHARED / "networks/alarm.bif.gz", folder)
        path = Path(folder, "alarm.ifthen")
        path.write_text(ALARM)
        with explorer(path, state=folder) as server, browsing("chromium", folder) as page:
            page.visit(server.address)
            yield measured(page, ifthen.load(path), "alarm", "under 100 ms")
            for name in examples.names():
                if (model := ifthen.load(name)).parameters and model.problem.questions:
                    page.switch_to(f"example:{name}")
                    yield measured(page, model, name, "under 50 ms")
