"""What a reviewer is asked, and what follows from her verdicts."""
