"""Second-order histogram boosting."""
