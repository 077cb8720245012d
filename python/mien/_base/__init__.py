"""What every other package stands on: files, workers, optional packages and the model container."""
