"""Two profiles side by side: matching their frames and jobs, and gating on the change."""
