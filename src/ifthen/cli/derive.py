"""ifthen derive"""

from collections.abc import Sequence

import click

from ifthen import Model
from ifthen.cli import options, output
from ifthen.studies.closed_forms.deriving import SECONDS, derive
from ifthen.views import formulas as view
from ifthen.views.report import notes


@click.command("derive")
@options.takes_one_model
@options.ask
@click.option("--seconds", type=float, default=SECONDS, show_default=True, help="The time for each formula.")
@click.option("--latex", is_flag=True, help="Print each formula as a line of LaTeX.")
@options.as_json
def command(
    model: Model,
    parameters: dict[str, float],
    questions: Sequence[str],
    seconds: float,
    latex: bool,
    as_json: bool,
) -> None:
    """Give each question's closed form in the parameters.

    For a comparison, such as --ask "MP > MT" or one in a claim, it gives the factored difference.
    """
    forms = derive(model.problem, parameters, ask=questions, seconds=seconds)
    if as_json:
        output.say_json({"formulas": [view.summary(form) for form in forms]})
    elif latex:
        output.say("\n".join(form.latex for form in forms))
        output.show([notes(note for form in forms for note in form.notes)], aside=True)
    else:
        output.show(view.report(forms))
