"""Planning: what users typed, and a profile, become jobs."""

from permbench.plan.jobs import Plan, plan_jobs

__all__ = ["Plan", "plan_jobs"]
