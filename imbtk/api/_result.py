"""What the workflows return."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

import pandas as pd

from imbtk.runtime.model import metric_table, short, summary_html
from imbtk.runtime.storage import NOT_IN_JSON, plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: Called with the stage of a job, the steps done in it, and their number.
Progress = Callable[[str, int, int], None]
_IN_REPR = ("recall", "precision", "roc_auc", "macro_f1")


@dataclass
class Result:
    """Its fields are those of the command's JSON, and can be read as attributes or by key."""

    def __init_subclass__(cls) -> None:
        cls.__repr__ = Result.__repr__  # type: ignore[method-assign]  # or `dataclass` would write one with every field

    def __repr__(self) -> str:
        metrics = getattr(self, "metrics", None) or {}
        facts = self._facts() | {name: metrics[name] for name in _IN_REPR if name in metrics}
        facts |= {"warning_codes": self.warning_codes} if self.warning_codes else {}
        return (
            f"{type(self).__name__}({', '.join(f'{name}={short(value)!r}' for name, value in facts.items())})"
        )

    def _repr_html_(self) -> str:
        values, table = self.to_dict(), None
        if lists := [
            values[name] for name in ("leaderboard", "gates", "decisions", "alerts") if values.get(name)
        ]:
            table = pd.DataFrame(
                [{key: value for key, value in row.items() if _is_shown(key, value)} for row in lists[0]]
            )
        elif values.get("metrics"):
            table = metric_table(values["metrics"], (values.get("evaluation") or {}).get("intervals", {}))
        return summary_html(
            values.get("summary") or type(self).__name__, self._facts(), table, values.get("warnings", ())
        )

    def _facts(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if _is_shown(name, value)}

    @property
    def exit_status(self) -> int:
        return 0

    @property
    def note_codes(self) -> list[str | None]:
        """The code of each of the `notes` (see docs/warnings.md)."""
        return [getattr(text, "code", None) for text in getattr(self, "notes", ())]

    @property
    def warning_codes(self) -> list[str | None]:
        """The code of each of the `warnings`."""
        return [getattr(text, "code", None) for text in getattr(self, "warnings", ())]

    def __getitem__(self, name: str) -> Any:
        if name not in {"note_codes", "warning_codes", *(item.name for item in fields(self))}:
            raise KeyError(name)
        return getattr(self, name)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values; a value that is not a number is None."""
        values = plain(self)
        for texts, codes in (("notes", "note_codes"), ("warnings", "warning_codes")):
            if texts in values:
                values |= {texts: [str(text) for text in values[texts]], codes: self[codes]}
        return values | {
            name: part.to_dict() for name, part in vars(self).items() if isinstance(part, Result)
        }


@dataclass(kw_only=True, repr=False)
class WithPlots:
    """A result that can draw the plots of its report."""

    _draw: Callable[[], dict[str, "Figure"]] = field(default=dict, compare=False, metadata=NOT_IN_JSON)

    def plots(self) -> dict[str, "Figure"]:
        """Draw the report's plots, and return them as Matplotlib figures by name, such as "roc" and "calibration".

        A model with more than two classes has none.
        """
        return self._draw()


def _is_shown(name: str, value: Any) -> bool:
    """Whether a summary lists this field as one short value."""
    return isinstance(value, str | int | float) and name not in ("summary", "assumption", "store", "viewer")
