"""What every other package uses: errors, seeds, labels, files, and running work in parallel."""
