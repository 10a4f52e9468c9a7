"""The built-in encoders."""

TARGET_RATE = {
    "class": "imbtk.encoders:TargetRateEncoder",
    "summary": "Each category's cross-fitted rate of positives, and its frequency.",
    "encodes": "category",
    "accepts": ["categories"],
    "search_space": {"shrinkage": {"choices": [1.0, 0.3, 3.0]}},
}
ONE_HOT = {
    "class": "sklearn.preprocessing:OneHotEncoder",
    "nodes": "imbtk.components.libraries:one_hot_nodes",
    "summary": "A column for each of the commonest values, and one for the rest.",
    "encodes": "category",
    "defaults": {"max_categories": 64, "handle_unknown": "infrequent_if_exist", "sparse_output": False},
}
# No search space: every trial would fit the linear model again in every fold.
NGRAMS = {
    "class": "imbtk.encoders:NgramEncoder",
    "summary": "The cross-fitted score of a linear model on words and character n-grams.",
    "encodes": "text",
}
DATE_PARTS = {
    "class": "imbtk.encoders:DatePartsEncoder",
    "summary": "Days, month, day, weekday and hour.",
    "encodes": "date",
    "monotone": True,
}
RECENTRE = {
    "class": "imbtk.encoders:RecentringEncoder",
    "summary": "Subtracts the median from large numbers that float32 could not tell apart.",
    "encodes": "number",
    "monotone": True,
}
