"""The leaderboard: recipes scored on the same folds, and ranked on one table or across several."""

from imbtk.comparison._across import ranked_across
from imbtk.comparison._candidates import UNTUNED, Rules, baseline_recipe
from imbtk.comparison._files import csv_files
from imbtk.comparison._leaderboard import LeaderboardRow, Pair
from imbtk.comparison._table_comparison import TableComparison, TableResult
from imbtk.comparison._tables import comparison_fingerprint, prepare, sources, standings
