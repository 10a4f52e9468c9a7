"""The leaderboard: recipes ranked on one table, and across several."""

from imbtk.comparison._across import ranked_across
from imbtk.comparison._leaderboard import CONTROL, Pair, Placing, candidates, common_objective, ranked
