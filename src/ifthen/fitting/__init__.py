"""Fitting theories of reasoning to people's answers, and planning the experiment.

table      layout.py, answers.py and ratings.py read it into a design (design.py)
theory     theory.py; tracing.py, targets.py and updates.py record it as programs with exact gradients (tape.py)
estimates  unknowns.py shares the parameters, and optimiser.py maximises the likelihood (noise.py); for pooled
           ones marginal.py integrates, and pooling.py maximises; estimation.py joins the two
scores     scoring.py and baseline.py; fits.py puts them into standings.py, which comparison.py shows
plans      experiment.py makes data sets, and simulation.py fits them
"""
