# Bagging-RUSBoost with the settings of Li and Gong's paper. It needs the torch extra.
#
#   imbtk train DATA --target COL --config examples/paper.yaml --trials 0
#
# They are not the best settings for most tables; see docs/published.md.
format: 3
ensembler: imbtk:bagging_rusboost
learner: imbtk:tree
extractor: imbtk:divergence_autoencoder
splitter: imbtk:stratified
pinned:
  ensembler.n_estimators: 10 # k
  ensembler.sensitivity: 0.2 # λ
  ensembler.voting: hard
  ensembler.draw: uniform
  ensembler.error_on: drawn
  extractor.per_member: true
  splitter.n_splits: 10
  threshold: 0.1 # δ
