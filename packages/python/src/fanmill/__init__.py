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
    EngineError,
    FanmillError,
    InvalidJobError,
    ModelError,
    NoRecordsError,
    ParserException,
    Problem,
    RetryExhaustedError,
    RunError,
    RunInterrupted,
    RunNotFoundError,
    RunStoppedError,
    StoreError,
)
from fanmill.place import Remote
from fanmill.results import DatasetCreationResults, PreviewResults

__all__ = [
    "Counts",
    "DamagedRunError",
    "DataDesigner",
    "DataDesignerEarlyShutdownError",
    "DataDesignerGenerationError",
    "DataDesignerProfilingError",
    "DataDesignerWorkflowError",
    "DatasetCreationResults",
    "EarlyShutdownError",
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
    "ResumeMode",
    "RetryExhaustedError",
    "RunError",
    "RunInterrupted",
    "RunNotFoundError",
    "RunStoppedError",
    "StoreError",
    "TerminalFailure",
    "declare",
]
