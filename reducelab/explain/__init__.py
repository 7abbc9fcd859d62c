"""Say what slows a kernel, and what to try next. Start at explainer.py."""
