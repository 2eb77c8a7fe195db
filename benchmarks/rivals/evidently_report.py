"""Evidently's regression report with its tests, the baseline as reference. usage: evidently_report.py TABLE"""

import sys

import pandas as pd
from evidently import DataDefinition, Dataset, Regression, Report
from evidently.presets import RegressionPreset

table = pd.read_parquet(sys.argv[1])
definition = DataDefinition(regression=[Regression(target="y_true", prediction="y_pred")])
current, reference = (
    Dataset.from_pandas(table.assign(y_pred=table[name]).drop(columns="y_baseline"), data_definition=definition)
    for name in ("y_pred", "y_baseline")
)
Report([RegressionPreset()], include_tests=True).run(current, reference).save_html("evidently.html")
