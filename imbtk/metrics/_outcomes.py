"""Results by outcome, for labels that say whether an entity has one within a horizon."""

from typing import Any

import numpy as np
import pandas as pd

from imbtk.metrics._intervals import intervals_of
from imbtk.metrics._objectives import Objective
from imbtk.metrics._scored import Scored


def outcome_metrics(scored: Scored, objective: Objective, unit: str) -> dict[str, Any] | None:
    """An outcome is caught if any of its rows is flagged, and the first of those gives its lead time, in `unit`.

    None if the rows do not name their outcomes.
    """
    alerts = scored.alerts(objective)
    if (rows := alerts.single_rows()) is None or rows.outcome is None:
        return None
    leads = pd.Series(np.where(rows.flagged, rows.lead, np.nan))[positive := rows.y == 1]
    leads = leads.groupby([rows.entity[positive], rows.outcome[positive]]).max()
    caught, entity = leads.notna().to_numpy(), leads.index.get_level_values(0).to_numpy()
    each = Scored(np.ones(len(caught), np.int8), 1.0 * caught, 1.0 * caught, caught, groups=entity)
    n_entities = len(np.unique(rows.entity))
    n_false = int(alerts.sizes() @ (alerts.flagged & (alerts.y == 0)))
    return {
        "n_outcomes": len(caught),
        "n_caught": int(caught.sum()),
        "recall": float(caught.mean()) if len(caught) else np.nan,
        "interval": intervals_of(each, Scored.metrics, 1.0, most=400)["recall"],
        "median_lead_time": float(leads.median()) if caught.any() else np.nan,
        "unit": unit,
        "n_entities": n_entities,
        "false_alarms_per_entity": n_false / n_entities,
    }
