"""From sensor recordings to a verified machine-fault detector on a microcontroller.

import modelzoo
run = modelzoo.run("config.yaml", overrides={"training.training_epochs": 20})
print(run.results["metrics"]["deployed"]["roc_auc"], run.report)
"""

from modelzoo.api import (
    audit,
    bench,
    build,
    capture,
    compile_model,
    cross_validate,
    devices,
    field_eval,
    flash,
    init,
    monitor,
    predict,
    record,
    run,
    serve,
    sweep,
    verify,
    verify_board,
)
from modelzoo.errors import UserError
from modelzoo.records import Prediction, Reading, Run, Sweep, load_run

__all__ = [
    "Prediction",
    "Reading",
    "Run",
    "Sweep",
    "UserError",
    "audit",
    "bench",
    "build",
    "capture",
    "compile_model",
    "cross_validate",
    "devices",
    "field_eval",
    "flash",
    "init",
    "load_run",
    "monitor",
    "predict",
    "record",
    "run",
    "serve",
    "sweep",
    "verify",
    "verify_board",
]
