"""The saved model and its runtime. Nothing here imports PyTorch."""
