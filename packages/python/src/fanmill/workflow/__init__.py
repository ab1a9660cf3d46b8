"""Workflows, as Data Designer composes them. The stages run as one job of the engine."""

from fanmill.workflow.composite import CompositeWorkflow

__all__ = ["CompositeWorkflow"]
