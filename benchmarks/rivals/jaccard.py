"""The overlap of two models' masks by Pillow and scikit-learn, and a t-test. usage: jaccard.py TRUTH NEW OLD"""

import os
import sys

import numpy as np
from PIL import Image
from scipy.stats import ttest_rel
from sklearn.metrics import jaccard_score

scores = []
for name in sorted(os.listdir(sys.argv[1])):
    truth, *models = (np.asarray(Image.open(f"{folder}/{name}")).ravel() > 128 for folder in sys.argv[1:])
    scores.append([jaccard_score(truth, model) for model in models])
print(ttest_rel(*np.transpose(scores)))
