"""The reports, each one self-contained HTML page, and their plots."""

from imbtk.report._findings import Baseline, Findings, training_curves
from imbtk.report._latex import render_latex
from imbtk.report._operating import trade_off
from imbtk.report._page import figures_of, render, render_backtest, render_monitoring, render_validation
from imbtk.report._ranks import draw_ranks
from imbtk.report._words import decay_summary, figure, measure_name, summary
