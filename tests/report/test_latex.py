from imbtk.report import render_latex

HOSTILE = "[x] \\input{a} 50% ~^#\n"


def entry(name, rank, value, **more):
    return {"name": name, "rank": rank, "value": value, "interval": None, "misses_floor": False} | more


def test_one_table_keeps_names_as_text_and_marks_what_failed_or_missed_the_floor():
    board = [
        entry(HOSTILE, 1, 0.5, interval=[0.4, 0.6]),
        entry("b", 2, 0.7, misses_floor=True),
        entry("c", None, None),
    ]
    pair = {"first": HOSTILE, "second": "b", "difference": -0.2, "interval": [-0.3, -0.1]}
    result = {
        "measure": "recall in the top 2%",
        "leaderboard": board,
        "tables": [{"name": "a_b.csv.gz", "n_folds": 5}],
    }
    lines = render_latex(result | {"pairs": [pair | {"wins": 0, "ties": 1, "losses": 4}]}).splitlines()
    name = r"{[}x] \textbackslash{}input\{a\} 50\% \textasciitilde{}\textasciicircum{}\# "
    assert name + r" & $\mathbf{0.500}$ & $0.400$ to $0.600$ \\" in lines
    assert name + r" & b & $-0.200$ & 0/1/4 & $-0.300$ to $-0.100$ \\" in lines
    assert r"b & $0.700^\dagger$ & -- \\" in lines and r"c & failed & -- \\" in lines
    assert (
        r"\caption{Mean recall in the top 2\% over 5 folds of a\_b. $\dagger$: misses the minimum.}" in lines
    )


def test_a_small_p_value_is_a_power_of_ten_and_endings_stay_where_they_tell_tables_apart():
    board = [entry("a", 1, 0.5, mean_rank=1, wins=0, ties=0, losses=0)]
    tables = [{"name": name, "leaderboard": board} for name in ("t.csv", "t.arff")]
    result = {"measure": "f1", "leaderboard": board, "tables": tables, "pairs": []}
    text = render_latex(result | {"friedman": {"statistic": 30.0, "p_value": 3.06e-7}})
    assert r"$p = 3.1 \times 10^{-7}$." in text and "\nt.csv & " in text and "\nt.arff & " in text
