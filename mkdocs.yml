site_name: residual-gate
strict: true
use_directory_urls: false
exclude_docs: |
  *.py
  __pycache__/
theme: {name: readthedocs, highlightjs: false}  # which would be fetched from a CDN
extra_css: [site.css]
hooks: [docs/hooks.py]
validation: {omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn}

nav:
  - index.md
  - Start:
      - Tutorial: 1-start/tutorial.md
      - 1-start/classical-thresholds.md
      - 1-start/glossary.md
  - Symptoms:
      - 2-guides/healthy-blocked.md
      - 2-guides/bad-passed.md
      - 2-guides/few-rows.md
      - 2-guides/dependent-rows.md
      - 2-guides/exit-2.md
  - Guides:
      - 2-guides/python.md
      - 2-guides/mlflow.md
      - 2-guides/history.md
      - 2-guides/pull-requests.md
      - 2-guides/pipelines.md
      - 2-guides/spark.md
      - 2-guides/compare.md
      - 2-guides/extending.md
  - Tasks:
      - 3-tasks/forecasts.md
      - 3-tasks/multioutput.md
      - 3-tasks/ranking.md
      - 3-tasks/segmentation.md
      - 3-tasks/text.md
      - 3-tasks/attention.md
      - 3-tasks/custom.md
  - Reference:
      - 4-reference/commands.md
      - 4-reference/policy.md
      - 4-reference/policy-keys.md
      - 4-reference/default-policies.md
      - 4-reference/checks.md
      - 4-reference/explanations.md
      - 4-reference/check-options.md
      - 4-reference/inputs.md
      - 4-reference/models.md
      - 4-reference/features.md
      - 4-reference/outputs.md
      - 4-reference/result-json.md
      - 4-reference/report.md
      - 4-reference/causes.md
  - Methods:
      - 5-methods/statistics.md
      - 5-methods/error-rates.md
      - 5-methods/speed.md
      - 5-methods/architecture.md
