"""Runs NeMo Data Designer configs on Fanmill's engine.

from fanmill import DataDesigner  # in place of: from data_designer.interface import DataDesigner
"""

from data_designer.config.run_config import ResumeMode

from fanmill.account import Counts, Explanation, TerminalFailure
from fanmill.declarations import declare
from fanmill.designer import DataDesigner
from fanmill.errors import (
    DamagedRunError,
    DataDesignerEarlyShutdownError,
    DataDesignerGenerationError,
    DataDesignerProfilingError,
    DataDesignerWorkflowError,
    EarlyShutdownError,
    EmptyOutputError,
    EngineError,
    FanmillError,
    InvalidJobError,
    ModelError,
    NoRecordsError,
    ParserException,
    Problem,
    ResumeMismatchError,
    RetryExhaustedError,
    RunError,
    RunInterrupted,
    RunNotFoundError,
    RunStoppedError,
    StoreError,
)
from fanmill.place import Remote
from fanmill.results import DatasetCreationResults, PreviewResults
from fanmill.workflow import CompositeWorkflow
from fanmill.workflow.results import CompositeWorkflowResults, SkippedStageResult, SkippedStageStatus

__all__ = [
    "CompositeWorkflow",
    "CompositeWorkflowResults",
    "Counts",
    "DamagedRunError",
    "DataDesigner",
    "DataDesignerEarlyShutdownError",
    "DataDesignerGenerationError",
    "DataDesignerProfilingError",
    "DataDesignerWorkflowError",
    "DatasetCreationResults",
    "EarlyShutdownError",
    "EmptyOutputError",
    "EngineError",
    "Explanation",
    "FanmillError",
    "InvalidJobError",
    "ModelError",
    "NoRecordsError",
    "ParserException",
    "PreviewResults",
    "Problem",
    "Remote",
    "ResumeMismatchError",
    "ResumeMode",
    "RetryExhaustedError",
    "RunError",
    "RunInterrupted",
    "RunNotFoundError",
    "RunStoppedError",
    "SkippedStageResult",
    "SkippedStageStatus",
    "StoreError",
    "TerminalFailure",
    "declare",
]
