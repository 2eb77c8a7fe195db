# Copy to .github/workflows/. Replace OWNER and COMMIT with the gate's repository and a full commit hash.
name: model gate

on: pull_request

permissions:
  contents: read
  pull-requests: write

# Two runs at once could each post a first comment.
concurrency:
  group: gate-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - uses: actions/setup-python@e797f83bcb11b83ae66e0230d6156d7c80228e7c # v6.0.0
        with:
          python-version: "3.13"
      - name: Train, and write predictions.parquet
        run: pip install -r requirements.txt && python train.py
      - uses: OWNER/residual-gate@COMMIT
        with:
          data: predictions.parquet
          judge-by: base
        env:
          # A fork gets no secrets. Its run then logs to a store that ends with the job.
          MLFLOW_TRACKING_URI: ${{ secrets.MLFLOW_TRACKING_URI }}
