"""What happens to a model after training: monitoring and promotion."""
