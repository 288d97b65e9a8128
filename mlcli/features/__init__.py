"""From typed columns to the matrix that a learner needs."""
