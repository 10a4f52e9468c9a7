"""What happens to a model after training: monitoring and promotion, and a backtest of retraining."""
