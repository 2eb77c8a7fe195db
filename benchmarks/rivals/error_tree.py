"""The error tree of erroranalysis, on the candidate's absolute errors. usage: error_tree.py TABLE"""

import sys

import numpy as np
import pandas as pd
from erroranalysis._internal.error_analyzer import PredictionsAnalyzer

table = pd.read_parquet(sys.argv[1])
features = table.filter(regex=r"^[fc]\d")
errors = (table["y_true"] - table["y_pred"]).abs().to_numpy()
names, texts = list(features), list(features.filter(like="c"))
analyzer = PredictionsAnalyzer(errors, features, np.zeros(len(table)), names, texts, model_task="regression")
print(len(analyzer.compute_error_tree(names, None, None)), "nodes")
