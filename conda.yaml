# MLflow reuses an environment for as long as this file stays the same. The digest of the files that
# decide what is installed makes it change with them; a test says when it is out of date.
# digest: 3cb55ee9df3edb73
name: imbtk
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - --constraint constraints.txt
      - -e .[torch,xgboost]
      - ./plugins/imbtk-baselines
