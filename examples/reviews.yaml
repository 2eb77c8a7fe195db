# A sentiment model against a version that truncates its input. make_reviews.py says where the data is from.
outputs: logits
classes: [NEGATIVE, POSITIVE]
