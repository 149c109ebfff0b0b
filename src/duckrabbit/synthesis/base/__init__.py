"""What the author of a method imports: `Method`, `Settings`, `Job` and their parts."""
