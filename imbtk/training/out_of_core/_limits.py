"""What cannot be done on a sample."""

from imbtk.training.recipe import Recipe


def refusal(recipe: Recipe) -> str | None:
    """Why the recipe would not mean in passes what it means in memory, if so."""
    if "sampler" in recipe.slots:
        return (
            f"The sampler {recipe.slots['sampler'].component.name} needs all rows at once, for its ratios and "
            "neighbours, and the passes thin out the common class themselves. Leave out `sampler=`"
        )
    objective = recipe.objective
    if objective.confidence and objective.kind == "precision":
        return (
            f"A sample of the negatives cannot vouch for {objective.text}, since it may miss those that are "
            f"flagged. Use `objective={objective.text.partition('@')[0]!r}` and read the holdout's interval"
        )
    low, high = recipe.threshold_range()
    if recipe.slots["ensembler"].component.qualified_name == "imbtk:single" and (low > 0 or high < 1):
        return (
            "A learner's own probabilities are those of the sample, in which positives are commoner, so its "
            "threshold cannot be pinned or limited. Leave it to `objective=`"
        )
    return None
