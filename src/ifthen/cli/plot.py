"""ifthen plot"""

from collections.abc import Sequence

import click

from ifthen import InputError, Look, Model
from ifthen.cli import options, saving


@click.command("plot")
@options.takes_model
@click.argument("pictures", metavar="FILE...", nargs=-1, required=True)
@click.option("--graph", is_flag=True, help="Draw the network, shaded by how far each variable moved.")
@click.option("--prior", is_flag=True, help="Draw the network alone, without shading.")
@click.option("--why", is_flag=True, help="Draw the steepest slopes of each answer.")
@options.ask
@options.divergences
@options.readings
@saving.takes_look
def command(
    model: Model,
    parameters: dict[str, float],
    pictures: Sequence[str],
    graph: bool,
    prior: bool,
    why: bool,
    questions: Sequence[str],
    divergences: Sequence[str],
    readings: Sequence[str],
    look: Look,
) -> None:
    """Draw the prior beside the posterior, or the network, to .png, .svg or .pdf files.

    For curves and maps over parameters, use `ifthen sweep --plot`.
    """
    from ifthen.views.plots import bars
    from ifthen.views.plots import graph as graphs

    if why and (graph or prior):
        raise InputError("--why draws slopes, and not the network, so it goes without --graph and --prior.")
    saving.check_targets(model, None, pictures)
    if prior or (graph and not (model.problem.learned or model.problem.observed)):
        saving.save_figure(lambda: graphs.figure(model.problem.prior), look, pictures)
        return
    choices = options.side_by_side(readings, divergences)
    if (graph or why) and len(choices) > 1:
        raise InputError(
            f"{'--why' if why else '--graph'} draws one posterior, so it needs one reading and one divergence."
        )
    results = {
        heading or "posterior": model.solve(parameters, **choice) for heading, choice in choices.items()
    }
    if graph:
        saving.save_figure(lambda: graphs.shifted(results["posterior"]), look, pictures)
    elif why:
        saving.save_figure(lambda: bars.steepest(results["posterior"], questions), look, pictures)
    else:
        saving.save_figure(lambda: bars.figure(results, questions), look, pictures)
