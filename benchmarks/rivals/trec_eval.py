"""pytrec_eval's nDCG, MAP and MRR of two runs, and a t-test. usage: trec_eval.py QRELS NEW OLD"""

import sys

import pytrec_eval
from scipy.stats import ttest_rel

with open(sys.argv[1]) as qrels, open(sys.argv[2]) as new, open(sys.argv[3]) as old:
    judge = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(qrels), {"ndcg_cut.10", "map", "recip_rank"})
    runs = [judge.evaluate(pytrec_eval.parse_run(lines)) for lines in (new, old)]
print(ttest_rel(*([run[query]["ndcg_cut_10"] for query in sorted(run)] for run in runs)))
